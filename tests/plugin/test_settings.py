import pytest

from nids_plugin.errors import NidsError
from nids_plugin.settings import load_settings


@pytest.fixture
def config(tmp_path):
    def write(text):
        path = tmp_path / "nids.toml"
        path.write_text(text, encoding="utf-8")
        return path

    return write


def test_a_flag_beats_the_environment_which_beats_the_file(config, monkeypatch):
    monkeypatch.setenv("NIDS_CONFIG", str(config('sensor="file"\nengine="onnx"\nmodel="flow"')))
    monkeypatch.setenv("NIDS_SENSOR", "variable")
    monkeypatch.setenv("NIDS_MODEL", "flow")
    settings = load_settings(None, model="conn", sensor=None, local_nets=())
    assert (settings.model, settings.sensor, settings.engine) == ("conn", "variable", "onnx")


def test_paths_in_the_file_start_at_the_file(config, tmp_path):
    settings = load_settings(config('follow = "logs/conn.log"\nmodel = "site"'))
    assert settings.follow == (tmp_path / "logs/conn.log",)
    assert settings.model == str(tmp_path / "site")


def test_a_file_as_an_editor_saves_it(config):
    settings = load_settings(config('\ufeffLocal-Nets = "10.1.2.3/8, fd00::/8"\r\nmetrics = 9477'))
    assert settings.local_nets == ("10.0.0.0/8", "fd00::/8")
    assert settings.metrics == "127.0.0.1:9477"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('local_net = "10.0.0.0/8"', "did you mean local_nets"),
        ('local_nets = ["10.0.0"]', "10.0.0"),
        ('engine = "cuda"', "not one of"),
        ("model = 3", "expected text"),
        ("metrics = true", "HOST:PORT"),
        ("checkpoint_seconds = 0", "positive"),
        ("version = 2", "version 1"),
        ("[allow]", r"\[\[allow\]\]"),
        ("model = ", "line 1|end of document"),
    ],
)
def test_a_mistake_is_named(config, text, cause):
    with pytest.raises(NidsError, match=cause):
        load_settings(config(text))
