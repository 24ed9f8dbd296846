import pytest

from tests.support.commands import jobglass

LAB = "clusters: [{name: lab, scheduler: simulated}]"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.yaml").write_text(LAB)
    return tmp_path


def test_a_settings_file_that_was_not_named_is_pointed_out(folder):
    (folder / "jobglass.yaml").write_text(LAB)
    command = ("alerts", "--format", "prometheus")
    forgotten, named = jobglass(*command), jobglass(*command, "--config", "site.yaml")
    assert "jobglass.yaml is not read without --config" in forgotten.stderr
    assert (forgotten.stdout, named.stderr) == (named.stdout, "")


@pytest.mark.parametrize("command", [("job", "1"), ("record",), ("history", "import", "site.yaml")])
def test_a_mistyped_cluster_is_named_as_the_cause(command):
    result = jobglass(*command, "--config", "site.yaml", "--cluster", "lap")
    assert (result.exit_code, result.stderr) == (1, "Error: --cluster must be one of: lab\n")


@pytest.mark.parametrize("option", ["--api-uid", "--prometheus-uid"])
def test_a_data_sources_name_does_not_pass_for_its_uid(folder, option):
    result = jobglass("dashboards", "--out", "out", option, "My Prometheus")
    assert result.exit_code == 2 and "1 to 40 letters" in result.stderr
    assert not (folder / "out").exists()


def test_the_helper_takes_the_settings_and_clusters_that_the_server_would(folder):
    for name in ("squeue", "sacct", "scancel"):
        (folder / name).touch(0o755)
    (folder / "site.yaml").write_text("access: {helper: helper}")
    result = jobglass("helper", env={"JOBGLASS_CONFIG": "site.yaml", "PATH": str(folder)})
    assert result.exit_code == 0 and f'"{folder}/scancel": ' in result.stdout
