"""Each rival library is installed from PyPI, in an environment of its own."""

import subprocess
import sys
import venv
from pathlib import Path

# PECOS's linear models need numpy 1, and none of its deep-learning dependencies.
INSTALLS = {
    "hiclass": [["hiclass==5.0.8"]],
    "pecos": [["--no-deps", "libpecos==1.2.8"], ["numpy<2", "scipy<1.14", "scikit-learn"]],
    "annif": [["annif[omikuji]==1.5.0"]],
    "scikit-activeml": [["scikit-activeml"]],
    "napkinxc": [["napkinxc==0.7.2", "scikit-learn"]],
    "libmultilabel": [["libmultilabel==0.10.0"]],
}


def python_of(library: str, cache: Path) -> str:
    if library not in INSTALLS:
        return sys.executable
    folder = cache / library
    python = str(folder / "bin" / "python")
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True)
        for packages in INSTALLS[library]:
            subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        (folder / "installed").touch()
    return python
