"""The example notebook runs, and reaches its answer."""

import nbformat
import pytest
from nbclient import NotebookClient

from ..support import ROOT, snapshot

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"


def test_the_notebook_is_stored_clean_and_finds_the_exposed_communication(tmp_path, monkeypatch):
    for setting in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # The user's own kernels and profiles stay out of it.
        monkeypatch.setenv(setting, str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "why_is_my_step_slow.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    before = snapshot(EXAMPLES)

    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": str(EXAMPLES)}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "\n".join(output.get("text") or output["data"]["text/plain"] for output in outputs)
    assert "28% of the step is communication that compute does not hide" in shown
    assert "282 tasks on 2 devices" in shown
    assert "ai_cpu: up to 1.4%" in shown
    assert "With hcom_allReduce_ twice as fast, a step would be about 17% shorter." in shown
    assert snapshot(EXAMPLES) == before
