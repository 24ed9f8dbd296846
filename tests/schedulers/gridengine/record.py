"""Records recorded/ anew from a lab of its own. Run it as root, with `python -m`."""

import shutil
import subprocess
import time
from pathlib import Path

from tests.labs.gridengine_lab import GridEngineLab

RECORDED = Path(__file__).with_name("recorded")
LAB_DIR = "/tmp/gridengine-lab"
# Each file, its command, and a pattern that tells that command from the program's others.
REPLIES = {
    "qstat.xml": ("qstat -u * -s prs -xml -ext -urg -pri -r", "-ext"),
    "qstat-j.xml": ("qstat -j * -xml", r"-j \*"),
    "qstat-j-9.xml": ("qstat -j 9 -xml", "-j 9 "),
    "qstat-j-11.xml": ("qstat -j 11 -xml", "-j 11 "),
    "qstat-j-12.xml": ("qstat -j 12 -xml", "-j 12 "),
    "qstat-j-13.xml": ("qstat -j 13 -xml", "-j 13 "),
    "qstat-j-unknown.xml": ("qstat -j 999 -xml", "-j 999 "),
    "qstat-F.xml": (
        "qstat -F slots,h_rt,load_avg,mem_total,mem_used -explain aAcE -u * -s rs -xml",
        "-[fF] ",
    ),
    "qhost.xml": ("qhost -xml -F licence", None),
    "qconf-sc.txt": ("qconf -sc", "-sc$"),
    "qconf-se.txt": ("qconf -se global", "-se "),
    "qconf-sstree.txt": ("qconf -sstree", "-sstree"),
    "sge_share_mon.txt": ("sge_share_mon -c 1 -n", None),
    "qacct.txt": ("qacct -j", "-j"),
}


def main():
    lab = GridEngineLab(LAB_DIR, 22020)
    try:
        lab.script("up")
        lab.script("workload")
        lab.settle()
        # Job 24: a parallel job whose task does the work, and ends first.
        preload = f"LD_PRELOAD={LAB_DIR}/root/lib/{lab.env['SGE_ARCH']}/lab.so"
        work = "timeout 2 sha1sum /dev/zero"
        task = f"{preload} {lab.bin_dir}/qrsh -inherit -nostdin localhost {work}; sleep 3"
        lab.submit(task, "-N", "parts", "-pe", "smp", "2")
        time.sleep(15)
        RECORDED.mkdir(exist_ok=True)
        for name, (command, _) in REPLIES.items():
            env = {"PATH": lab.bin_dir, "TZ": "UTC", **lab.cell_env}
            reply = subprocess.run(command.split(), env=env, capture_output=True, check=True)
            (RECORDED / name).write_bytes(reply.stdout)
        shutil.copyfile(lab.env["LAB_ACCOUNTING"], RECORDED / "accounting")
    finally:
        lab.script("down")
        shutil.rmtree(LAB_DIR)


if __name__ == "__main__":
    main()
