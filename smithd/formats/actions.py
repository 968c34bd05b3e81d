"""What a tool does, judged by its name."""

import functools

from smithd.model import Action

# Names are in lower case and without `_` or `-`, since agents differ mostly in those.
_TOOLS: dict[Action, str] = {
    "read": "read readfile readmanyfiles view viewfile viewimage notebookread openfile",
    "search": "grep glob ls rg find list listdir listdirectory listfiles search searchfiles grepfiles"
    " searchfilecontent grepsearch filesearch globfilesearch codebasesearch semanticsearch codesearch",
    "edit": "edit multiedit write notebookedit editnotebook applypatch patch writefile writetofile editfile"
    " create createfile replace replaceinfile searchreplace strreplace strreplaceeditor applydiff"
    " strreplacebasededittool delete deletefile",
    "run": "bash shell shellcommand localshell execcommand container.exec runshellcommand runterminalcmd"
    " runinterminal runcommand executecommand executebash powershell writestdin bashoutput",
    "plan": "todowrite todoread writetodos updatetodo updatetodolist updateplan taskcreate taskupdate"
    " tasklist taskget",
    "delegate": "task agent subagent spawnagent delegatetoagent invokeagent newtask",
    "fetch": "webfetch websearch webrun fetch googlewebsearch",
}
_ACTIONS = {name: action for action, names in _TOOLS.items() for name in names.split()}


@functools.lru_cache(maxsize=1024)
def action_of(name: str | None) -> Action | None:
    """What a tool of this name does."""
    return _ACTIONS.get((name or "").lower().replace("_", "").replace("-", ""))
