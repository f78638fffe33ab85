"""Through a mount too, each view of one flipped bit fails, in each format that has a checksum."""
import errno

import pytest

from support.guarded import NAMES_DAMAGE, WRITERS, views_of_flip, write_specimen
from support.mount import mount
from support.programs import smfs, smtool


@pytest.mark.parametrize("kind", WRITERS)
def test_every_view_fails(tmp_path, kind):
    specimen = write_specimen(tmp_path / "run", WRITERS[kind])
    if smtool("ls", specimen.damaged, status=None).status:
        assert NAMES_DAMAGE.search(smfs("-f", specimen.damaged, tmp_path / "m", status=1).stderr)
        return
    with mount(specimen.damaged) as tree:
        for name in views_of_flip(specimen, tmp_path):
            with pytest.raises(OSError) as failure:
                (tree / name).read_bytes()
            assert failure.value.errno in (errno.EIO, errno.ENOENT), name
