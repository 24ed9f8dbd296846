"""A stand-in head node. Its records are written for these tests, from Microsoft's documents."""

import base64
import re
from datetime import UTC, datetime

from jobglass.schedulers.hpcpack import HpcPack
from jobglass.schedulers.protocol import Context
from jobglass.settings import ClusterSettings
from tests.schedulers.loopback import Answer, Loopback
from tests.support import NOW

USERNAME, PASSWORD = "HPC\\monitor", "pässword-of-the-monitor"
NEVER = "1/1/0001 12:00:00 AM"
CLASSES = ("Lowest", "BelowNormal", "Normal", "AboveNormal", "Highest")
TIMES = ("CreateTime", "SubmitTime", "StartTime", "EndTime", "ChangeTime", "HoldUntil")
JOB = dict.fromkeys(TIMES) | {
    **dict.fromkeys(("Project", "ErrorMessage", "RequestedNodes", "AllocatedNodes"), ""),
    **dict.fromkeys(("ParentJobIds", "SoftwareLicense", "EmailAddress", "NodeGroups"), ""),
    **dict.fromkeys(("IsExclusive", "HasRuntime", "RunUntilCanceled"), False),
    **dict.fromkeys(("MinCores", "MaxCores", "MinNodes", "MaxNodes"), 1),
    "Id": 0,
    "Name": "",
    "Owner": "HPC\\Ada",
    "UserName": "HPC\\Ada",
    "State": "Queued",
    "JobTemplate": "Default",
    "Priority": "Normal",
    "ExpandedPriority": 2000,
    "UnitType": "Core",
    "RuntimeSeconds": 0,
    "RequeueCount": 0,
    "Progress": 0,
}
TASK = dict.fromkeys(("StartTime", "EndTime")) | {
    **dict.fromkeys(("Name", "ErrorMessage", "DependsOn", "RequiredNodes", "Output"), ""),
    **dict.fromkeys(("AllocatedNodes", "AllocatedCoreIds", "WorkDirectory"), ""),
    **dict.fromkeys(("StdOutFilePath", "StdErrFilePath", "TaskId"), ""),
    "State": "Queued",
    "CommandLine": "solver.exe /in wing.dat",
    "ExitCode": 0,
    "MinCores": 1,
    "RuntimeSeconds": 0,
    "HasRuntime": False,
    "IsExclusive": False,
    "Type": "Basic",
}


def written(name, value):
    if name not in TIMES or isinstance(value, str):
        return str(value)
    if value is None:
        return NEVER
    return datetime.fromtimestamp(value, UTC).strftime("%-m/%-d/%Y %-I:%M:%S %p")


def pairs(record, names=None):
    return [{"Name": name, "Value": written(name, record[name])} for name in names or record]


def refusal(message, status=400):
    return Answer({"Message": message}, status)


class HeadNode(Loopback):
    """Of release 2019 over TLS, with neither list offering PendingReason."""

    def __init__(self, folder, now=NOW):
        super().__init__(folder)
        self.folder, self.now, self.release = folder, now, 2019
        self.page_rows, self.losses, self._queries = 3, 0, {}
        self.job_properties, self.roles = dict(JOB), ["User", "JobAdministrator"]
        self.jobs, self.tasks = {}, {}
        (folder / "password").write_text(PASSWORD + "\r\n")
        self._fill()

    def _fill(self):
        now, ran = self.now, {"AllocatedNodes": "CN001"}
        self.add(11, 9000, State="Finished", StartTime=now - 8000, EndTime=now - 7400, **ran)
        failed = {"State": "Failed", "StartTime": now - 500, "EndTime": now - 200, **ran}
        self.add(12, 600, ErrorMessage="Task 12.1 failed.", **failed)
        self.add_task("12.1", ExitCode=3, Output="no mesh\r\n", ErrorMessage="Exit 3", **failed)
        self.add(
            13,
            4000,
            Name="wing-sweep",
            Project="aerofoil",
            JobTemplate="Long",
            MinCores=2,
            State="Running",
            StartTime=now - 3600,
            AllocatedNodes="CN001,CN002",
            MaxCores=8,
            HasRuntime=True,
            RuntimeSeconds=7200,
            IsExclusive=True,
            RequestedNodes="cn001,cn002",
            EmailAddress="ada@example.org",
        )
        home = {"WorkDirectory": "\\\\FILES\\Home\\ada\\wing", "StartTime": now - 3500}
        done = {"State": "Finished", "EndTime": now - 3000, "Output": "meshed\r\n", **ran}
        self.add_task("13.1", Name="mesh", AllocatedCoreIds="CN001 0", **home, **done)
        busy = {"State": "Running", **home}
        self.add_task("13.2.1", AllocatedCoreIds="CN001 0 CN001 1", Output="a=1\r\n", **busy, **ran)
        other = {"AllocatedNodes": "CN002", "AllocatedCoreIds": "CN002 0"}
        self.add_task("13.2.2", StdOutFilePath="out2.txt", Output="slow\r\n", **busy, **other)
        self.add_task("13.3", Name="plot", DependsOn="mesh", RequiredNodes="cn002")
        self.add(14, 300, Owner="HPC\\bob", MinCores=4, MaxCores=4, RunUntilCanceled=True)
        self.add_task("14.1")
        self.add(15, 200, ParentJobIds="13", Priority="Highest", ExpandedPriority=4000)
        self.add(16, 100, State="Configuring", SubmitTime=None, Owner="GUEST\\ada")

    def add(self, job_id, age, **properties):
        times = dict.fromkeys(("CreateTime", "SubmitTime"), self.now - age)
        job = self.jobs[job_id] = JOB | {"Id": job_id, "Name": f"run-{job_id}"} | times | properties
        job["ChangeTime"] = job["ChangeTime"] or job["EndTime"] or job["StartTime"]
        job["ChangeTime"] = job["ChangeTime"] or job["CreateTime"]
        self.tasks[job_id] = []

    def add_task(self, task_id, **properties):
        self.tasks[int(task_id.split(".")[0])].append(TASK | {"TaskId": task_id} | properties)

    def change(self, job_id, **properties):
        self.now += 1
        self.jobs[job_id].update({"ChangeTime": self.now} | properties)

    def settings(self, **more):
        login = {"username": USERNAME, "password_file": str(self.folder / "password")}
        cluster = {"name": "win", "scheduler": "hpcpack", "url": self.url, "ca_file": self.ca_file}
        return cluster | login | more

    def scheduler(self, **more):
        settings = ClusterSettings(**self.settings(**more))
        return HpcPack(Context(settings, self.folder, clock=lambda: self.now))

    def answer(self, request):
        token = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {token}":
            return Answer(b"", 401, {"WWW-Authenticate": "Basic"})
        if request.headers["Accept"] != "application/json":
            return Answer(b"<ArrayOfObject/>")
        path = request.path.removeprefix("/hpc")
        if path in self._fixed():
            return Answer(self._fixed()[path])
        if path == "/nodes" and self.release == 2016:
            node = {"State": "Online", "NumCores": 4, "MemorySize": 8192, "Reachable": True}
            nodes = [node | {"Name": "CN001"}, node | {"Name": "CN003", "Reachable": False}]
            return self._list(request, nodes, nodes[0])
        if path == "/jobs":
            return self._list(request, list(self.jobs.values()), self.job_properties)
        found = re.fullmatch(r"/jobs/(\d+)(.*)", path)
        if not found or int(found[1]) not in self.jobs:
            return refusal("The specified job or route was not found.", 404)
        job = self.jobs[int(found[1])]
        handle = self._read if request.method == "GET" else self._act
        return handle(request, job, found[2])

    def _fixed(self):
        routes = {"/cluster/version": "6.0.7128.0", "/jobs/templates": ["Default", "Long"]}
        routes["/cluster/activeHeadNode"] = "HEAD1"
        if self.release == 2016:
            return routes
        node = {"State": "Online", "Health": "OK", "Cores": 4, "MemorySize": 8192}
        return routes | {
            "/cluster/info/dateTimeFormat": "M/d/yyyy h:mm:ss tt",
            "/cluster/userRoles": self.roles,
            "/cluster/nodes": [
                node | {"Name": "CN001", "Groups": ["ComputeNodes"], "Location": None},
                node | {"Name": "CN002"},
                node | {"Name": "CN003", "Health": "Error"},
                node | {"Name": "CN004", "State": "NotDeployed", "Health": "Unapproved"},
            ],
            "/cluster/nodes/metrics": [
                {"NodeName": "CN001", "Metrics": {"HpcCpuUsage": 50.0, "HpcCoresInUse": 4}},
                {"NodeName": "CN003", "Metrics": {}},
            ],
        }

    def _unknown(self, request, known):
        names = request.query.get("properties", "").split(",")
        unknown = [name for name in names if name and name not in known]
        return refusal(f"The property {unknown[0]} is not valid.") if unknown else None

    def _list(self, request, records, known):
        if error := self._unknown(request, known):
            return error
        query = request.query
        name, _, value = query.get("$filter", "").partition(" eq ")
        if name == "ChangeTimeFrom":
            since = datetime.strptime(value + "+0000", "%m/%d/%Y %H:%M:%S%z").timestamp()
            records = [record for record in records if record["ChangeTime"] >= since]
        elif name:
            records = [record for record in records if record["State"] == value]
        if "sortJobsBy" in query:
            records = sorted(records, key=lambda record: record[query["sortJobsBy"]])
        size, headers = int(query.get("rowsPerRead", 10)), {}
        if "startRow" in query:
            headers["x-ms-row-count"] = len(records)
            records = records[int(query["startRow"]) :]
        else:
            size = min(size, self.page_rows)
            if "queryId" in query and self.losses:
                self.losses -= 1
                return refusal("The query id is not valid.")
            records = self._queries[query["queryId"]] if "queryId" in query else records
            if records[size:]:
                key = headers["X-MS-Continuation-QueryId"] = f"q+/{len(self._queries)}="
                self._queries[key] = records[size:]
        names = query["properties"].split(",")
        return Answer([{"Properties": pairs(r, names)} for r in records[:size]], 200, headers)

    def _read(self, request, job, rest):
        names = request.query.get("properties")
        if not rest:
            unknown = self._unknown(request, self.job_properties)
            return unknown or Answer(pairs(job, names and names.split(",")))
        if rest == "/tasks":
            return self._list(request, self.tasks[job["Id"]], TASK)
        if rest == "/envVariables":
            return Answer(pairs({"CASE": "job", "API_TOKEN": "planted-token"}))
        if rest.endswith("/envVariables"):
            return Answer(pairs({"CASE": "task"}))
        task_id = ".".join([str(job["Id"]), *re.findall(r"\d+", rest)])
        tasks = [task for task in self.tasks[job["Id"]] if task["TaskId"] == task_id]
        return Answer(pairs(tasks[0])) if tasks else refusal("No such task.", 404)

    def _act(self, request, job, rest):
        user = request.headers.get("x-ms-as-user", USERNAME).lower()
        if user not in (job["Owner"].lower(), "hpc\\admin", USERNAME.lower()):
            return refusal("Permission denied.", 403)
        if rest == "/cancel":
            self.change(job["Id"], State="Canceled", EndTime=self.now, ErrorMessage=request.body)
        elif rest == "/requeue":
            self.change(job["Id"], State="Queued", RequeueCount=job["RequeueCount"] + 1)
        else:
            (priority,) = (each["Value"] for each in request.body if each["Name"] == "Priority")
            expanded = CLASSES.index(priority) * 1000
            self.change(job["Id"], Priority=priority, ExpandedPriority=expanded)
        return lambda file: file.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
