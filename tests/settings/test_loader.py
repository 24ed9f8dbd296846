import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import JobglassError
from jobglass.settings import Duration, Settings
from jobglass.settings.loader import load_settings, local_url, public_url

CLEAN = """\
listen: 127.0.0.1:9800
access: {admins: [root, "@ops"], control: true}
clusters:
  - name: lab
    scheduler: slurm
    interval: 1m30s
    region: Zürich
    env: {SLURM_CONF: /etc/slurm/slurm.conf}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "jobglass.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path)

    return load


def test_a_file_gives_its_values_and_defaults_for_the_rest(load):
    settings = load(CLEAN)
    assert settings.access.admins == ("root", "@ops")
    assert settings.access.control is True
    assert settings.clusters[0].interval == 90
    assert settings.clusters[0].env == {"SLURM_CONF": "/etc/slurm/slurm.conf"}
    assert settings.history.backfill == 7 * 86400


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip().encode(),
        ("---\n\n" + CLEAN.replace("\n", "  \n\n")).encode(),
        CLEAN.replace("true", "Yes").encode(),
    ],
)
def test_a_file_as_editors_save_it_reads_like_a_clean_one(load, saved):
    assert load(saved) == load(CLEAN)


def test_yaml_guesses_no_types(load):
    settings = load(
        "access: {admins: [no, 007, null]}\n"
        "clusters: [{name: 1.10, scheduler: slurm, env: {A: 12:30, B: on, C: ''}}]"
    )
    assert settings.access.admins == ("no", "007", "null")
    assert settings.clusters[0].name == "1.10"
    assert settings.clusters[0].env == {"A": "12:30", "B": "on", "C": ""}


def test_a_file_of_comments_or_an_empty_section_means_the_defaults(load):
    assert load("# nothing yet\n") == load("access:\nclusters:\ndata_dir:\n") == Settings()


def test_one_value_stands_for_a_list_of_one(load):
    assert load("access: {admins: root}").access.admins == ("root",)


def test_a_path_is_relative_to_the_file(load, tmp_path):
    assert load("data_dir: data").data_dir == str(tmp_path / "data")


def test_anchors_share_settings(load):
    text = "clusters:\n- &a {name: a, scheduler: slurm, interval: 5s}\n- {<<: *a, name: b}"
    assert [(c.name, c.interval) for c in load(text).clusters] == [("a", 5), ("b", 5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lisen: a:1", "line 1: lisen: not a setting; did you mean listen?"),
        ("admins: [root]", "it belongs under access"),
        ("access: {token: abc}", "use token_file"),
        ("listen: 9750", "listen: expected HOST:PORT"),
        ("listen: a:1\nlisten: a:2", "line 2: listen is already set on line 1"),
        ("access:\n  control: maybe", "line 2: access.control: expected true or false"),
        ("access:\n  admins: ada, bob", "expected a list"),
        ("access:\n  admins:\n    -ada", "expected a list"),
        ("access:\n  admins: [@ops]", "needs quotes"),
        ("access:\n  admins: [“ada”]", "curly quotes"),
        ("access:\n\tcontrol: true", "line 2: a tab"),
        ("access:\n  control:true", "a space after each colon"),
        ("clusters: {name: a}", "start each entry with a dash"),
        ("clusters: [{name: a}]", "clusters[0]: scheduler is missing"),
        ("clusters: [{name: a, scheduler: slurm, interval: 30}]", "a duration with its unit"),
        ("clusters: [{name: a, scheduler: slurm, timezone: Mars}]", "a time zone"),
        ("clusters: [{name: a, scheduler: x}, {name: a, scheduler: x}]", "two clusters"),
        ("alerts: {cpu_below: 25}", "a number from 0 to 1"),
        ("alerts: {cpu_below: nan}", "a number from 0 to 1"),
        ("alerts:\n  cpu_below: 0,25", "a number from 0 to 1"),
        ("prometheus_url: localhost:9090", "an http(s) address"),
        ("data_dir: !!python/name:os.system", "jobglass.yaml"),
        ("listen: a:1\n---\nlisten: a:2", "another document"),
        ("currency: €".encode("cp1252"), "not plain UTF-8"),
        (" \n", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        ("agents: {port: 97510}", "a port from 1 to 65535"),
        (f"```yaml\n{CLEAN}```\n", "line 1: a backquote"),
        (CLEAN.replace("listen: ", "listen:\xa0"), "line 1: a no-break space"),
        (CLEAN.replace("    region", "\xa0\xa0\xa0\xa0region"), "line 7: a no-break space"),
        ("access:\n\xa0\xa0control: true", "a no-break space"),
        ("access:\n  admins:\n    - grace\n      - ada", "line 3: access.admins[0]: runs on"),
        ("access: {admins: [grace ada]}", "put commas between them"),
        ("data_dir: $HOME/jobglass", "variables are not expanded"),
        ("x" * (2 << 20), "larger than 1 MiB"),
        ("access: &a {<<: *a}", "nested too deeply"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_names_the_file_the_key_and_what_was_expected(load, text, message):
    with pytest.raises(JobglassError) as error:
        load(text)
    assert "jobglass.yaml" in str(error.value)
    assert message in str(error.value)


def test_a_password_in_an_address_is_not_repeated(load):
    with pytest.raises(JobglassError, match="without a password") as error:
        load("prometheus_url: http://ada:hunter2@prometheus")
    assert "hunter2" not in str(error.value)


@given(
    st.integers(0, len(CLEAN)), st.integers(0, 8), st.text(":-[]{},&*!|>'\"%@#\n\t a1", max_size=4)
)
def test_any_slip_of_the_hand_loads_or_is_explained(load, at, removed, typed):
    try:
        assert isinstance(load(CLEAN[:at] + typed + CLEAN[at + removed :]), Settings)
    except JobglassError as error:
        assert "jobglass.yaml" in str(error)


@given(st.integers(0, 10**8))
def test_a_duration_reads_back_as_it_is_written(seconds):
    assert Duration.parse(str(Duration(seconds))) == seconds


def test_addresses_follow_listen():
    assert local_url(Settings(listen="0.0.0.0:1")) == "http://127.0.0.1:1"
    assert public_url(Settings(listen="[::1]:2")) == "http://[::1]:2"
    assert public_url(Settings(public_url="https://hpc/jobs/")) == "https://hpc/jobs"
