import io
import zipfile

import pytest

from graph.errors import ToolError
from graph.tools.files.archives import check_archive


def archive_of(size, stated_size):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("part.xml", b"x" * size)
        archive.filelist[0].file_size = stated_size
    return content


def test_the_limit_is_on_the_unpacked_size():
    check_archive(archive_of(2**20, 2**20), "a.docx", limit=2**20)
    with pytest.raises(ToolError, match=r"a\.docx unpacks to 2 MB, over the limit of 1 MB"):
        check_archive(archive_of(2**21, 2**21), "a.docx", limit=2**20)


def test_an_archive_that_understates_its_size_is_refused():
    with pytest.raises(ToolError, match=r"a\.docx is corrupt"):
        check_archive(archive_of(2**21, 10), "a.docx", limit=2**20)
