"""Which fields hold something private, in any scheduler's spelling."""

import re
from enum import Enum
from functools import cache

from jobglass.capture.layouts import GARBLED, NAMES


class Kind(Enum):
    USER = (
        r"(slurmd?|\w*storage|jobcomp|mail|run_?as|mr_|jb_)?_?(user|owner)(_?name)?"
        r"|(user_|jb_)?group(_?name)?"
    )
    NAMES = rf"{NAMES}|x?user_lists|x?projects|charged_saap|node_name"
    PROJECT = r"(jb_)?(proj(ect)?(_name)?|account|department)"
    JOB = r"(full_|jb_|jre_)?job_?name|jb_name|stepname|(ad_)?predecessor_jobs_req"
    NUMBER = r"(jb_)?[ug]id"
    PATH = (
        r"work(ing)?_?dir(ectory)?|std(in|out|err)(filepath)?|(jb_|sub_|exec_)?cwd|pn_path"
        r"|(input|output|error)_file|exec_home|out_?dir|output_dir|job_group"
    )
    VARIABLE = r"va_value"
    TEXT = (
        r"(pre_exec_|post_exec_)?command(line)?|submit_?(line|cmd)|jb_submission_command_line"
        r"|\w*comment|extra|wckey|jb_script_(file|ptr)|st_name|job_description|kill_reason|output"
        r"|userblob|progressmessage|dependson|servicename|endpointreference|applicationtags"
        r"|exposedports|exportports|emailaddress|mr_host|\w*(password|passwd|secret|token|pass)"
    )
    MESSAGE = r"\w*(message|reason)|diagnostics(info)?|dependency|category"
    PLACE = r"\w*(queue|qname)\w*|qr_name"  # queue@host, which is no e-mail address
    UNKNOWN = re.escape(GARBLED)
    OTHER = r".*"


@cache
def kind_of(field: str, *, about_jobs: bool, shares: bool) -> Kind:
    """A plain `name` is a job's, a share's or a node's, by what was asked for."""
    if field.lower() == "name":
        return Kind.JOB if about_jobs else Kind.NAMES if shares else Kind.PLACE
    return next(kind for kind in Kind if re.fullmatch(kind.value, field, re.I | re.DOTALL))
