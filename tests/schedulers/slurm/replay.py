"""The stand-in squeue, sacct, sinfo and sprio, which print the fields asked for."""

import marshal
import os.path
import sys

PROGRAM, ARGUMENTS = os.path.split(sys.argv[0])[1], sys.argv[1:]
with open(sys.argv[0] + ".tables", "rb") as file:  # noqa: PTH123  (pathlib is slow to import)
    TABLES = marshal.load(file)


def option(name):
    return ARGUMENTS[ARGUMENTS.index(name) + 1] if name in ARGUMENTS else None


def chosen(*ids):
    return option("-j") is None or set(ids) & set(option("-j").split(","))


def in_window(rows):
    """Jobs that ended in the window, without the steps that ended before it, as sacct has it."""
    start, end = int(option("-S")[3:]), int(option("-E")[3:])
    wanted = False
    for row in rows:
        ended = int(row["End"]) if row["End"].isdigit() else None
        if "." not in row["JobIDRaw"]:
            wanted = ended and start <= ended <= end
        if wanted and (ended is None or ended >= start):
            yield row


def sacct():
    token = next(word for word in ARGUMENTS if word.startswith("--delimiter="))[12:]
    rows = [
        row
        for row in TABLES["sacct"]
        if chosen(row["JobIDRaw"].partition(".")[0], row["JobID"].partition(".")[0])
    ]
    return in_window(rows) if option("-S") else rows, [(n, token) for n in option("-o").split(",")]


def others():
    if PROGRAM == "sprio":
        return TABLES["sprio"], [(field[0], field[1:]) for field in option("-o").split("%")[1:]]
    layout = [field.split(":", 1) for field in option("-O").split(",")]
    if PROGRAM == "sinfo":
        return TABLES["nodes" if "-N" in ARGUMENTS else "partitions"], layout
    if "-s" in ARGUMENTS:
        return [row for row in TABLES["steps"] if chosen(row["StepID"].partition(".")[0])], layout
    rows = [
        row
        for row in TABLES["squeue"]
        if chosen(row["JobID"], row["ArrayJobID"], f"{row['ArrayJobID']}_{row['ArrayTaskID']}")
    ]
    if option("-j") and not rows:
        sys.exit("slurm_load_jobs error: Invalid job id specified")
    return rows, layout


rows, layout = sacct() if PROGRAM == "sacct" else others()
text = "".join("".join(row[name] + end for name, end in layout) + "\n" for row in rows)
output = text.encode(errors="surrogateescape")
sys.stdout.buffer.write(output[: len(output) - TABLES["cut"]])
