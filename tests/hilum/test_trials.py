import pytest

from tests.site import hilum


@pytest.mark.parametrize("command", ["demo", "bench"])
def test_a_trial_never_writes_to_the_ledger_that_the_environment_names(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HILUM_DATABASE_URL", f"postgresql:///site?host={tmp_path}")
    result = hilum(command)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "unset HILUM_DATABASE_URL" in result.stderr
