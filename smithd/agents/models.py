"""The two kinds of model that config.toml can name. Neither is offered any tools."""

import os
import signal
import subprocess
import tempfile
import textwrap
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from smithd.config import ModelConfig, load_config
from smithd.errors import SmithError, ValidationError
from smithd.formats.blocks import text_of
from smithd.paths import Places
from smithd.text import one_line, well_formed

Messages = list[dict[str, Any]]
Model = Callable[[Messages], str]

_DETAIL_WIDTH = 300


class ModelError(SmithError):
    """The model could not be reached, failed, or said nothing."""

    type = "unavailable"


def configured_model(home: str | os.PathLike[str] | None = None) -> Model:
    """The model under `[model]` in config.toml."""
    path = Places(home).config
    config = load_config(path).model
    if config.command:
        return CommandModel(config)
    if config.url:
        return EndpointModel(config)
    raise ValidationError(f"no model is set: give `url` and `name`, or `command`, under [model] in {path}")


def name_of(model: object) -> str:
    """What to call any model, which may be a plain function."""
    return str(getattr(model, "name", None) or getattr(model, "__name__", type(model).__name__))


class EndpointModel:
    """A model behind an OpenAI-compatible endpoint."""

    def __init__(self, config: ModelConfig) -> None:
        if not (config.url and config.name):  # The library would fall back on an endpoint of its own.
            raise ValidationError("a model at an endpoint needs `url` and `name`")
        self.name = config.name
        self._config = config
        self._key = _key_in(config.key_variable) if config.key_variable else None
        self._length_parameter = "max_tokens"
        try:
            import openai
        except ImportError as error:
            raise ModelError("a model at a `url` needs smith installed with its extra `openai`") from error
        try:
            self._client = openai.OpenAI(
                base_url=config.url,
                api_key=self._key or "none",
                default_headers=_own_headers(self._key or "none", openai.Omit()),
                timeout=config.timeout_seconds,
                max_retries=config.retries,
                # A redirect would take the history to a place that the user did not name.
                http_client=openai.DefaultHttpxClient(follow_redirects=False),
            )
        except Exception as error:  # The HTTP library's own errors, for a bad URL or proxy.
            raise self._failure(f"cannot be set up: {error}") from error

    def __call__(self, messages: Messages) -> str:
        import openai

        try:
            completion = self._complete(well_formed(messages))
        except openai.APITimeoutError as error:
            raise self._failure(f"did not answer in {self._config.timeout_seconds:g} s") from error
        except openai.APIConnectionError as error:
            raise self._failure(f"cannot be reached: {error.__cause__ or error}") from error
        except openai.APIStatusError as error:
            detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            problem = "is rate-limited" if error.status_code == 429 else "failed"
            raise self._failure(f"{problem} (HTTP {error.status_code}): {detail or 'no reason'}") from error
        except (openai.OpenAIError, ValueError) as error:
            raise self._failure(f"sent no chat completion: {error}") from error
        return self._text_of(completion)

    def _complete(self, messages: Any) -> Any:
        import openai

        length: dict[str, Any] = {self._length_parameter: self._config.max_output_tokens}
        try:
            return self._client.chat.completions.create(model=self.name, messages=messages, **length)
        except openai.BadRequestError as error:
            # Most servers know the older name, and OpenAI's reasoning models take only the newer.
            if "max_tokens" not in length or "max_completion_tokens" not in error.message:
                raise
            self._length_parameter = "max_completion_tokens"
            return self._complete(messages)

    def _text_of(self, completion: Any) -> str:
        # The library does not check the shape of a reply.
        try:
            choice = completion.choices[0]
            text: str = (choice.message.content or "").strip()
        except (AttributeError, LookupError, TypeError) as error:
            detail = getattr(completion, "error", None) or "check `url`"
            raise self._failure(f"sent no chat completion: {detail}") from error
        if not text:
            if choice.finish_reason == "length":
                raise self._failure("gave an empty reply: it used up `max_output_tokens` first")
            raise self._failure(f"gave an empty reply ({choice.message.refusal or choice.finish_reason})")
        return f"{text} […]" if choice.finish_reason == "length" else text

    def _failure(self, problem: str) -> ModelError:
        if self._key:  # Some servers repeat a key that they refuse.
            problem = problem.replace(self._key, "[masked:key]")
        return ModelError(f"the model {self.name} {one_line(problem, _DETAIL_WIDTH)}")


def _own_headers(key: str, omit: object) -> dict[str, Any]:
    """The library would send what OPENAI_* variables hold of an account to whatever the URL names."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in custom)]
    unwanted = [name for name in names if name.lower() != "authorization"]
    return dict.fromkeys(unwanted, omit) | {"Authorization": f"Bearer {key}"}


def _key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise ValidationError("the variable that `key_variable` names under [model] is not set")
    if not (key.isascii() and key.isprintable()):
        raise ValidationError(f"${variable} holds characters that no key has")
    return key


class CommandModel:
    """A program that reads the conversation on stdin, and prints its reply."""

    def __init__(self, config: ModelConfig) -> None:
        if not config.command:
            raise ValidationError("a model that is a program needs `command`")
        program, *arguments = config.command
        self.name = config.name or os.path.basename(program)
        self._command = [os.path.expanduser(program), *arguments]
        self._timeout = config.timeout_seconds

    def __call__(self, messages: Messages) -> str:
        # Indented, so that no text can pass for another speaker's heading.
        prompt = "\n\n".join(
            f"{one['role']}:\n{textwrap.indent(text_of(one['content']), '  ')}" for one in messages
        )
        # An agent's program would take instructions and files from the folder that it starts in.
        with tempfile.TemporaryDirectory(prefix="smith-model-") as folder:
            status, output, errors = self._run(well_formed(f"{prompt}\n").encode(), folder)
        if status == 0 and output:
            return output
        problem = f"failed with exit code {status}" if status else "gave an empty reply"
        detail = one_line((errors or output)[-_DETAIL_WIDTH:], _DETAIL_WIDTH)
        raise ModelError(f"the model {self.name} {problem}" + (f": {detail}" if detail else ""))

    def _run(self, prompt: bytes, folder: str) -> tuple[int, str, str]:
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                self._command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise ModelError(f"the model {self.name} cannot be started: {error}") from error
        with process:
            try:
                streams = process.communicate(prompt, self._timeout)
            except BaseException as error:
                # Its children too, or they would go on spending.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                if isinstance(error, subprocess.TimeoutExpired):
                    raise ModelError(f"the model {self.name} did not answer in {self._timeout:g} s") from None
                raise
        output, errors = (stream.decode(errors="replace").strip() for stream in streams)
        return process.returncode, output, errors
