"""Where the shipped models and Zeek scripts are: inside an installed wheel, or in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parents[1]

MODELS = _ROOT / "models"
ZEEK_SCRIPTS = _ROOT / "zeek-scripts"
