"""Runs `smtool check` in both of its forms, and requires that they agree."""
import json
from typing import Any

from .programs import Argument, smtool

Finding = dict[str, Any]


def check(*arguments: Argument, status: int) -> list[Finding]:
    text = smtool("check", *arguments, status=status)
    report = json.loads(smtool("check", "--json", *arguments, status=status).stdout)
    findings = report["problems"]
    assert report["ok"] is (status == 0)
    assert any(finding["severity"] == "error" for finding in findings) == (status != 0)
    for finding in findings:
        assert set(finding) >= {"severity", "code", "file", "tensor", "message"}
    # The text may sum up the many tensors behind one fault, but it names each kind of fault.
    for code in codes(findings):
        assert having(findings, code)[0]["message"] in text.stdout + text.stderr
    return findings


def codes(findings: list[Finding]) -> set[str]:
    return {finding["code"] for finding in findings}


def having(findings: list[Finding], code: str) -> list[Finding]:
    return [finding for finding in findings if finding["code"] == code]


def expect(findings: list[Finding], severity: str, code: str, *phrases: Argument) -> Finding:
    """The first finding with that code, whose message must hold each phrase."""
    assert code in codes(findings), findings
    finding = having(findings, code)[0]
    assert finding["severity"] == severity
    for phrase in phrases:
        assert str(phrase) in finding["message"]
    return finding
