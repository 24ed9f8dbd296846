"""A stand-in ResourceManager. Its records are written for these tests, from Hadoop's source."""

import re
from contextlib import ExitStack

from jobglass.schedulers.protocol import Context
from jobglass.schedulers.yarn import Yarn
from jobglass.settings import ClusterSettings
from tests.schedulers.loopback import Answer, Loopback
from tests.support import NOW

STAMP = "1700000000000"
STATES = {"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"}
APP = {
    "user": "ada",
    "name": "",
    "queue": "root.etl",
    "finalStatus": "UNDEFINED",
    "progress": 0.0,
    "diagnostics": "",
    "applicationType": "DataFlow",
    "applicationTags": "",
    "priority": 0,
    "launchTime": 0,
    "finishedTime": 0,
    "elapsedTime": 0,
    "memorySeconds": 0,
    "vcoreSeconds": 0,
    "allocatedMB": -1,
    "allocatedVCores": -1,
    "runningContainers": -1,
    "timeouts": {"timeout": [{"type": "LIFETIME", "expiryTime": "UNLIMITED"}]},
}


def app_id(number):
    return f"application_{STAMP}_{number:04}"


def container_id(number, index):
    return f"container_e07_{STAMP}_{number:04}_01_{index:06}"


def resource(memory, cores, gpus=0):
    kinds = [{"name": "memory-mb", "value": memory}, {"name": "yarn.io/gpu", "value": gpus}]
    return {
        "memory": memory,
        "vCores": cores,
        "resourceInformations": {"resourceInformation": kinds},
    }


def failure(message, status):
    return Answer({"RemoteException": {"exception": "Exception", "message": message}}, status)


def framed(container, name, text):
    head = f"Container: {container} on n:1\nLogAggregationType: LOCAL\n{'=' * 60}\nLogType:{name}\n"
    head += f"LogLastModifiedTime:never\nLogLength:{len(text)}\nLogContents:\n"
    foot = f"End of LogType:{name}.This log file belongs to a running container.\n{'*' * 71}\n\n"
    return ((head if text else "") + text + foot).encode()


class NodeManager(Loopback):
    def answer(self, request):
        found = re.fullmatch(r"/ws/v1/node/containerlogs/(\w+)/(stdout|stderr)", request.path)
        if not found or request.headers["Accept"] == "application/json":
            return Answer(b"", 404)
        return Answer(framed(found[1], found[2], f"{found[2]} of {found[1][-1]}\n"))


class ResourceManager(Loopback):
    """Of Hadoop 3 without security, with two NodeManagers."""

    def __init__(self, folder, now=NOW):
        super().__init__()
        self.folder, self.now, self.apps = folder, now, {}
        self.managers = {"node1": NodeManager(), "node2": NodeManager()}
        self.containers = {3: {1: "node1", 2: "node2", 3: "node2"}}
        self.add(1, "FINISHED", 9000, 8900, 8000, finalStatus="SUCCEEDED")
        words = "AM Container for it exited with  exitCode: -104\nSee /home/ada/secret-plan"
        self.add(2, "FAILED", 500, 490, 100, finalStatus="FAILED", diagnostics=words)
        used = {"resourceUsagesByPartition": [{"partitionName": "", "used": resource(9216, 5, 1)}]}
        figures = {"allocatedMB": 9216, "allocatedVCores": 5, "runningContainers": 3}
        self.add(3, "RUNNING", 4000, 3600, resourceInfo=used, vcoreSeconds=18000, **figures)
        request = {"capability": resource(2048, 1), "numContainers": 1}
        requests = [request | {"resourceName": name} for name in ("node1", "/rack", "*")]
        words = "Application is not yet activated. Queue's AM resource limit exceeded. Details"
        self.add(4, "ACCEPTED", 60, user="bob", resourceRequests=requests, diagnostics=words)
        self.add(5, "SUBMITTED", 5, applicationType="SPARK")

    def __enter__(self):
        self._stack = ExitStack()
        for manager in self.managers.values():
            self._stack.enter_context(manager)
        return super().__enter__()

    def __exit__(self, *_):
        self._stack.close()
        super().__exit__()

    def add(self, number, state, *ages, **fields):
        names = ("startedTime", "launchTime", "finishedTime")
        app = {name: (self.now - age) * 1000 + 250 for name, age in zip(names, ages, strict=False)}
        if "launchTime" in app:
            page = f"http://node1:8042/node/containerlogs/{container_id(number, 1)}/ada"
            app |= {"amHostHttpAddress": "node1:8042", "amContainerLogs": page}
        named = {"id": app_id(number), "name": f"load-{number}", "state": state}
        self.apps[number] = APP | named | app | fields

    def settings(self, **more):
        return {"name": "flow", "scheduler": "yarn", "url": self.url, "username": "monitor"} | more

    def scheduler(self, **more):
        settings = ClusterSettings(**self.settings(**more))
        return Yarn(Context(settings, self.folder, clock=lambda: self.now))

    def answer(self, request):
        path = request.path.removeprefix("/ws/v1/cluster")
        if path == "/info":
            return Answer({"clusterInfo": {"haState": "ACTIVE", "resourceManagerVersion": "3.3.6"}})
        if path == "/nodes":
            return Answer({"nodes": {"node": self.nodes()}})
        if path == "/apps":
            return self._apps(request.query)
        found = re.fullmatch(rf"/apps/application_{STAMP}_(\d+)(.*)", path)
        if not found or int(found[1]) not in self.apps:
            return failure("app with that id not found", 404)
        number, app = int(found[1]), self.apps[int(found[1])]
        if found[2] == "/state":
            return self._kill(request, app)
        if found[2] == "/appattempts":
            attempt = {"id": 1, "startTime": app["launchTime"], "finishedTime": app["finishedTime"]}
            attempt |= {"containerId": container_id(number, 1), "nodeId": "node1:45454"}
            attempts = [attempt] if app["launchTime"] else []
            return Answer({"appAttempts": {"appAttempt": attempts}})
        if found[2] == f"/appattempts/appattempt_{STAMP}_{number:04}_000001/containers":
            return Answer(self.listed_containers(number))
        return failure("no such attempt", 404) if found[2] else Answer({"app": app})

    def nodes(self):
        used = {"usedMemoryMB": 4096, "availMemoryMB": 12288, "healthReport": ""}
        used |= {"usedVirtualCores": 2, "availableVirtualCores": 6, "state": "RUNNING"}
        used["resourceUtilization"] = {"nodePhysicalMemoryMB": 3000, "nodeCPUUsage": 1.5}
        used |= {"usedResource": resource(4096, 2, 1), "availableResource": resource(12288, 6, 3)}
        nodes = [
            {"id": f"{name}:45454", "nodeHostName": name, "nodeHTTPAddress": each.address, **used}
            for name, each in self.managers.items()
        ]
        lost = {"state": "LOST", "nodeHTTPAddress": "", "usedMemoryMB": 0, "availMemoryMB": 0}
        return nodes + [lost | {"id": f"{n}:1", "nodeHostName": n} for n in ("node2", "node3")]

    def listed_containers(self, number, **fields):
        """As this route writes them: numbers as text, a list of one as its item, none as null."""
        common = {"allocatedMB": "4096", "allocatedVCores": "2", "containerState": "RUNNING"}
        common |= {"startedTime": f"{self.now - 3600}000", "finishedTime": "0"}
        common["allocatedResources"] = {"entry": [{"key": "yarn.io/gpu", "value": "1"}]}
        found = [
            {"containerId": container_id(number, index), "assignedNodeId": f"{node}:45454"}
            | {"containerExitStatus": "0", "logUrl": f"http://{node}:8042/node/containerlogs"}
            | common
            | fields
            for index, node in self.containers.get(number, {}).items()
        ]
        return {"container": found[0] if len(found) == 1 else found} if found else None

    def _apps(self, query):
        states = set(query["states"].split(","))
        if states - STATES:
            return failure("Invalid application-state", 400)
        states |= {app["state"] for app in self.apps.values() if "NEW" in states} - STATES
        begin, end = (
            int(query.get(f"finishedTime{k}", d)) for k, d in (("Begin", 0), ("End", 2**63))
        )
        types = query.get("applicationTypes", "").lower().split(",")
        apps = [
            {key: value for key, value in app.items() if key != query.get("deSelects")}
            for app in self.apps.values()
            if app["state"] in states
            and begin <= app["finishedTime"] <= end
            and (types == [""] or app["applicationType"].lower() in types)
        ]
        return Answer({"apps": {"app": apps} if apps else None})

    def _kill(self, request, app):
        user = request.query.get("doAs") or request.query.get("user.name")
        if user not in (app["user"], "admin", "monitor"):
            return Answer(f"Unauthorized attempt to kill by remote user {user}".encode(), 403)
        assert (request.method, request.body) == ("PUT", {"state": "KILLED"})
        before = app["state"]
        app.update(state="KILLED", finalStatus="KILLED", finishedTime=self.now * 1000)
        app.update(allocatedMB=-1, allocatedVCores=-1, runningContainers=-1)
        return Answer({"state": before}, 202, {"Location": self.url + request.path})
