"""From a command as the user wrote it to the arguments of a process in a run's folder."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from surrogate.errors import InputError
from surrogate.simulators import source
from surrogate.simulators.base import RunFailedError
from surrogate.simulators.command.templates import Template

SCRIPT_SUFFIXES = {
    *(".py", ".sh", ".bash", ".csh", ".zsh", ".awk", ".pl", ".rb", ".r", ".jl", ".m", ".lua"),
    *(".js", ".tcl", ".jar"),
}
# Without these options, `solver | tee log` and `solver; post` would hide the solver's failure.
SHELL = ("bash", "-e", "-o", "pipefail", "-c")

# An update of the system or of Python is no change of simulator.
_INSTALLED = ("/bin/", "/usr/", f"{sys.prefix}/bin/", f"{sys.base_prefix}/bin/")
_WORD = re.compile(r"""(?:\{\{.*?\}\}|'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|<>()'"\\])+|>""", re.S)
_QUOTING = re.compile(r"""\\.|\$\(|\0\d+\0|['"()#\n]""", re.S)
_PLAIN = re.compile(r"[\w.+-]+", re.ASCII)
_SHELL_WORDS = {
    *(".", ":", "!", "[", "[[", "{", "case", "cd", "command", "declare", "eval", "exec", "exit"),
    *("export", "for", "function", "if", "kill", "module", "read", "set", "source", "time"),
    *("trap", "ulimit", "umask", "unset", "until", "wait", "while"),
}


class CommandLine:
    """Text for the shell, or a list of arguments for no shell. Either may have fields.

    The command runs in another folder than `base`, so the user's scripts that it names are given
    by their full path, and their compiled programs are to be linked into that folder.
    """

    def __init__(self, command: str | Sequence[Any], base: Path, own: Collection[str]) -> None:
        """`own` names the files that a run's folder gets in other ways, or that the run makes."""
        self.shell = isinstance(command, str)
        self.scripts: dict[str, Path] = {}
        self.programs: dict[str, Path] = {}
        self.left_behind: list[str] = []
        self.import_folder: Path | None = None
        self._base = base
        pieces = [command] if isinstance(command, str) else [str(piece) for piece in command]
        self.written = pieces[0] if self.shell else shlex.join(pieces)
        try:
            words = _WORD.findall(self.written)
            self.words = [_unquoted(word) for word in words] if self.shell else pieces
        except ValueError as error:
            raise InputError(f"command: {error} in {self.written!r}.") from None
        if not self.words:
            raise InputError('command is empty. Name the program, as in "ngspice -b circuit.cir".')
        self._find_files(set(own))
        if self.shell:
            pieces = [_WORD.sub(self._quoted_path, self.written)]
        else:
            pieces = [str(self.scripts.get(piece, piece)) for piece in pieces]
        self.templates = [Template("command", piece) for piece in pieces]

    @property
    def name(self) -> str:
        """What messages call the program."""
        simple = not self.shell or not re.search(r"[;|\n=(]|&&", self.written.strip())
        return PurePath(self.words[0]).name if simple else "the command"

    def sources(self) -> list[Path]:
        """The user's scripts and programs that it runs, and the Python files that they import."""
        files = [*self.scripts.values(), *self.programs.values()]
        for script in [file for file in files if file.suffix == ".py"]:
            files += source.imported_files(source.parsed(str(script))[0], [script.parent])
        return files

    def check_program(self, search_path: str) -> None:
        first = self.words[0]
        program = self.scripts.get(first) or self.programs.get(first)
        if first in self.left_behind or (program and not os.access(program, os.X_OK)):
            if "/" in first or program:
                raise InputError(f"command: {first} is not executable. Run: chmod +x {first}")
            if not shutil.which(first, path=search_path):
                raise InputError(f"command: write ./{first} for the program in {self._base}.")
        if program or (self.shell and first in _SHELL_WORDS) or re.search(r"[${=~*#]", first):
            return
        if "/" in first and not first.startswith("/"):
            return  # it is among the run's own files, or fails the first run with its name
        if not shutil.which(first, path=search_path):
            raise InputError(
                f'command: there is no program "{first}" on PATH. '
                "Install it, load its module first, or give its full path."
            )

    def arguments(self, values: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        """The process's arguments, and the environment variables that they refer to.

        A value that is not a plain word never enters the shell's text. It goes in a variable,
        whose contents the shell does not read as syntax.
        """
        if not self.shell:
            return [template.render(values) for template in self.templates], {}
        hidden: list[str] = []

        def hide(text: str) -> str:
            if _PLAIN.fullmatch(text):
                return text
            hidden.append(text)
            return f"\0{len(hidden) - 1}\0"

        script = self.templates[0].render(values, hide)
        if re.search(r"(?<!<)<<(?!<)[^\n]*\n[^\0]*\0", script):
            raise RunFailedError(f"{hidden[-1]!r} cannot go after a here-document. Use a template.")
        script = "".join(_with_variables(script))
        return [*SHELL, script], {f"SURROGATE_FIELD_{i}": text for i, text in enumerate(hidden)}

    def _find_files(self, own: set[str]) -> None:
        for previous, word in zip(["", *self.words], self.words, strict=False):
            name = os.path.normpath(word)
            if previous in (">", "-o", "--output"):
                own.add(name)
            if own & {name, *map(str, PurePath(name).parents[:-1])}:
                continue
            if previous == "-m" and _PLAIN.fullmatch(word):
                for module in (word, f"{word}.__main__"):
                    for file in source.module_files(module, [self._base]):
                        self.scripts[str(file)], self.import_folder = file, self._base
            path = Path(os.path.normpath(self._base / word))
            if not os.path.isfile(path):  # noqa: PTH113 - pathlib raises on a very long word
                continue
            script = path.suffix.lower() in SCRIPT_SUFFIXES
            executable = "/" in word and os.access(path, os.X_OK)
            if word.startswith("/"):
                if script or (executable and not word.startswith(_INSTALLED)):
                    self.scripts[word] = path
            elif script or (executable and name.startswith("../")):
                self.scripts[word] = path
            elif executable:
                self.programs[word] = path  # a link, which a rebuild in the run's folder replaces
            else:
                self.left_behind.append(word)

    def _quoted_path(self, word: re.Match[str]) -> str:
        script = self.scripts.get(_unquoted(word[0]))
        return shlex.quote(str(script)) if script else word[0]


def _unquoted(word: str) -> str:
    return word if "{{" in word else "".join(shlex.split(word))


def _with_variables(script: str) -> Iterator[str]:
    """`script` in pieces, with each hidden value as a variable, quoted to suit its place."""
    opened, end = [""], 0
    for token in re.finditer(_QUOTING, script):
        text, inside = token[0], opened[-1]
        if text[0] == "\0":
            variable = f"${{SURROGATE_FIELD_{text[1:-1]}}}"
            yield script[end : token.start()]
            yield {"'": f"'\"{variable}\"'", '"': variable}.get(inside, f'"{variable}"')
            end = token.end()
        elif inside in ("'", "#"):
            if text[-1] == {"'": "'", "#": "\n"}[inside]:
                opened.pop()
        elif (inside, text) in (('"', '"'), ("(", ")")):
            opened.pop()
        elif text == "$(" or (inside != '"' and text in ("'", '"', "(")):
            opened.append(text[-1])
        elif text == "#" and inside != '"' and not script[: token.start()][-1:].strip():
            opened.append(text)
    yield script[end:]
