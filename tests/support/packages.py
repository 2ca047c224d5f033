"""Installs a pinned public package apart from ours, for a test that needs the real thing."""

import subprocess
import sys

from uv import find_uv_bin


def python_with(folder, *packages):
    """The Python of a new environment. uv's cache makes all but the first one quick."""
    uv, python = find_uv_bin(), folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "venv"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *packages], check=True)
    return python
