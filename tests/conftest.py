"""What every folder of tests shares."""
import os

import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """In CI a test that cannot run has failed, since nobody reads the list of skips there."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("needs_free_disk"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI: {report.longreprtext}"


def pytest_collection_modifyitems(config, items):
    """A sanitizer maps terabytes for itself. The plain build runs these."""
    if os.environ.get("SMFS_SANITIZER"):
        unfit = [item for item in items if item.get_closest_marker("limits_address_space")]
        items[:] = [item for item in items if item not in unfit]
        config.hook.pytest_deselected(items=unfit)
