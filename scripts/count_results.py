"""Totals the cases in meson's testlog.json, where a whole pytest or cmocka run is one test."""
import json
import re
import sys
from collections import Counter
from pathlib import Path

PYTEST_SUMMARY = re.compile(r"^=* ?(\d+ \w+(?:, \d+ \w+)*) in [\d.]+s", re.MULTILINE)
CMOCKA_SUMMARY = re.compile(r"^\[ +(PASSED|FAILED|SKIPPED) +\] (?:\w+: )?(\d+) test\(s\)", re.MULTILINE)
PYTEST_OUTCOMES = {"passed": "passed", "xpassed": "passed", "failed": "failed", "error": "failed",
                   "errors": "failed", "skipped": "skipped", "xfailed": "skipped"}
MESON_OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def count_cases(output: str) -> Counter[str]:
    cases: Counter[str] = Counter()
    for summary in PYTEST_SUMMARY.findall(output)[-1:]:
        for number, word in re.findall(r"(\d+) (\w+)", summary):
            if word in PYTEST_OUTCOMES:
                cases[PYTEST_OUTCOMES[word]] += int(number)
    for word, number in CMOCKA_SUMMARY.findall(output):
        cases[word.lower()] += int(number)
    return cases


def count_test(record: dict[str, str]) -> Counter[str]:
    cases = count_cases(f"{record.get('stdout', '')}\n{record.get('stderr', '')}")
    outcome = MESON_OUTCOMES.get(record["result"], "failed")
    # A crash, a timeout or a leak fails a program without failing any of its cases.
    if not cases or (outcome == "failed" and not cases["failed"]):
        cases[outcome] += 1
    return cases


def main() -> None:
    total: Counter[str] = Counter()
    for line in Path(sys.argv[1]).read_text().splitlines():
        total += count_test(json.loads(line))
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")


if __name__ == "__main__":
    main()
