"""Builds an adapter into a component: `python esa-sdk/build.py adapter.py NAME.wasm`."""

import subprocess
import sys
import sysconfig
from pathlib import Path


def build(source: Path, component: Path) -> int:
    """Runs componentize-py, which may import from beside the source and from this environment."""
    sdk = Path(__file__).parent
    program = Path(sysconfig.get_path("scripts"), "componentize-py")
    if not program.exists():
        sys.exit(f"componentize-py is missing; run `{sys.executable} -m pip install -e {sdk}`")
    command = [str(program), "--quiet", "-d", str(sdk / "wit"), "-d", str(sdk / "world.wit")]
    command += ["-w", "esa:python/adapter", "componentize", source.stem, "-o", str(component)]
    for folder in (source.parent, sdk, sysconfig.get_path("purelib")):
        command += ["-p", str(folder)]
    return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(f"usage: python {sys.argv[0]} adapter.py NAME.wasm")
    sys.exit(build(Path(sys.argv[1]), Path(sys.argv[2])))
