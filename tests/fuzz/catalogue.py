"""Every fuzz target, and the code whose coverage guides it.

A target is a class in targets/ that takes a scratch folder. `seeds()` gives inputs, and
`check(data)` raises if one breaks a rule, or returns how many records it read.
"""

from pkgutil import resolve_name

TARGETS = {
    "slurm-listing": ("slurm:Listing", "schedulers/slurm/*"),
    "slurm-accounting": ("slurm:Accounting", "schedulers/slurm/*"),
    "slurm-saved": ("slurm:Saved", "schedulers/slurm/*"),
    "slurm-tables": ("slurm:Tables", "schedulers/slurm/*"),
    "gridengine-xml": ("gridengine:Xml", "schedulers/gridengine/*"),
    "gridengine-accounting": ("gridengine:Accounting", "schedulers/gridengine/*"),
    "lsf-listings": ("lsf:Listings", "schedulers/lsf/*"),
    "lsf-accounting": ("lsf:Accounting", "schedulers/lsf/*"),
    "lmstat": ("flexnet:Report", "schedulers/flexnet"),
    "hpcpack": ("rest:HpcPackReplies", "schedulers/hpcpack/*"),
    "yarn": ("rest:YarnReplies", "schedulers/yarn/*"),
    "settings": ("settings:Loader", "settings/*"),
    "logs": ("logs:Reader", "files/logs"),
    "agent": ("agent:Kernel", "node/**/*"),
}


def load(name, folder):
    return resolve_name(f"tests.fuzz.targets.{TARGETS[name][0]}")(folder)
