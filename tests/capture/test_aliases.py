import json
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.capture.aliases import Aliases
from jobglass.capture.kinds import Kind
from jobglass.capture.layouts import rewrite
from jobglass.capture.recording import files_of
from jobglass.capture.survey import Exchange, Survey
from jobglass.settings import ClusterSettings

SQUEUE = "squeue -O 'JobID:|,UserName:~abcdef,Name:|,State:~0123456789abcdef'"
REQUESTS = (SQUEUE, "GET /hpc/jobs", "qstat -xml", "bqueues -r", "sshare -P -o Account,User")
texts = st.text(st.sampled_from('ab é"\\<>&|,:{}[]\n%$/'), max_size=12)


def scrubbed(request, reply):
    found = Survey(0, [Exchange("jobs", request, reply.encode(errors="surrogateescape"))])
    return files_of(found, ClusterSettings(name="c", scheduler="slurm"))["001-jobs.txt"].decode()


@pytest.mark.parametrize(
    ("kind", "value", "wanted"),
    [
        (Kind.USER, "LAB\\Ada", "DOMAIN1\\user1"),
        (Kind.USER, " ada(1001) ", " user1(1001) "),
        (Kind.JOB, "align[3]", "job1[3]"),
        (Kind.PATH, "/home/ada/my plan/run-%j.out", "/path1/user1/path2/path3%j.out"),
        (Kind.PATH, "\\\\files\\ada\\..", "\\\\path1\\user1\\.."),
        (Kind.PATH, "/dev/null", "/dev/null"),
        (Kind.MESSAGE, "ada, not Canada: see /x/y", "user1, not Canada: see /path1/path2"),
        (Kind.MESSAGE, 'no "C:\\a b\\c.txt"', 'no "C:\\path1\\path2.txt"'),
        (Kind.MESSAGE, "to jo@lab.edu, API_KEY=x1", "to mail1@example.org, API_KEY=********"),
        (Kind.MESSAGE, "at hdfs://ada:pw@nn/user/ada", "at hdfs://nn/path1/user1"),
        (Kind.OTHER, "all.q@n1.lab.edu gres/gpu N/A", "all.q@n1.lab.edu gres/gpu N/A"),
    ],
)
def test_a_value_keeps_its_shape(kind, value, wanted):
    aliases = Aliases()
    aliases.replace(Kind.USER, "ada")
    assert aliases.replace(kind, value) == wanted


def test_a_queue_instance_is_not_an_address():
    reply = "<a><queue_name>long@n1.lab.edu</queue_name><name>long@n2.lab.edu</name></a>"
    assert scrubbed("qstat -xml", reply) == reply


def test_a_record_out_of_step_loses_all_its_words():
    assert scrubbed(SQUEUE, "7|ada~abcdefsecret") == "7|xxx~abcdefxxxxxx"


def test_a_field_may_begin_with_a_newline():
    request = "sacct --delimiter=~abcdef -o JobID,JobName,State"
    reply = "7~abcdef\nzeta~abcdefFAILED~abcdef\n" * 2
    assert scrubbed(request, reply) == reply.replace("zeta", "job1")


def test_quotes_that_were_not_escaped_hide_nothing():
    reply = '{"COMMAND":"echo "secret" > f",\n"USER":"ada\udcff"}'
    assert scrubbed("bjobs -json", reply) == '{"COMMAND":"text1",\n"USER":"user1"}'


@given(st.sampled_from(REQUESTS), st.text() | texts)
def test_only_values_change(request, reply):
    assert rewrite(request, reply, lambda field, value: value) == reply
    scrubbed(request, reply)


@given(texts, texts)
def test_a_name_of_any_shape_is_gone_and_the_reply_still_parses(start, end):
    name = f"{start}zeta{end}"
    listed = [{"Name": "Name", "Value": name}, {"Name": "WorkDirectory", "Value": name}]
    as_json = scrubbed("GET /hpc/jobs", json.dumps([listed, {"name": name, "id": "7"}]))
    as_xml = scrubbed("qstat -xml", f"<a><JB_name>{escape(name)}</JB_name><id>7</id></a>")
    as_table = scrubbed(SQUEUE, f"7|ada~abcdef{name}|RUNNING~0123456789abcdef\n")
    assert "zeta" not in as_json + as_xml + as_table
    assert json.loads(as_json)[1]["id"] == ElementTree.fromstring(as_xml).findtext("id") == "7"
    assert as_table.endswith("|RUNNING~0123456789abcdef\n")
