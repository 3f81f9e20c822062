"""From a conversation to a prompt's tokens. Only the chat template can write its own markers."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from jinja2 import TemplateError

from uarcs.core.backend import TEMPLATE_SWITCHES, Message, Prompt
from uarcs.core.errors import PromptTooLong, UarcsError
from uarcs.core.segments import THINKING_MARKERS

_DATE = datetime(2026, 1, 1)
"""Some templates write the date into the prompt, and a sample must be the same on any day."""
_DIRECTIVES = "".join(f'|replace("%{code}", "{_DATE:%{code}}")' for code in "aAbBdHIjmMpSyY")
# transformers hands a template no functions but its own, so a macro takes the clock's place.
_STOPPED_CLOCK = "{% macro strftime_now(form) %}{{ form" + _DIRECTIVES + " }}{% endmacro %}"
_MOST_CHARS_PER_TOKEN = 32
_TOKENS_OF_AN_OPENING = 12


class ChatTemplate:
    def __init__(self, tokenizer: Any, name: str, context_length: int) -> None:
        self._tokenizer, self._name, self._context_length = tokenizer, name, context_length
        self._source = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        self.thinks = any(markers.opening in self._source for markers in THINKING_MARKERS)

    def prompt(self, messages: tuple[Message, ...], extras: Mapping[str, Any]) -> Prompt:
        switches = extras.get(TEMPLATE_SWITCHES, {})
        if not isinstance(switches, Mapping) or switches.keys() - {"enable_thinking"}:
            raise UarcsError(f"The local engine takes only `enable_thinking` in `{TEMPLATE_SWITCHES}`.")
        if "enable_thinking" not in self._source and switches.get("enable_thinking") == (not self.thinks):
            raise UarcsError(f"{self._name} has no switch for thinking; leave --thinking out.")
        length = sum(len(message["content"]) for message in messages)
        if length > _MOST_CHARS_PER_TOKEN * self._context_length:
            raise PromptTooLong(
                f"The prompt has {length} characters, far past the {self._context_length} tokens of "
                f"{self._name}; shorten it or use a model with a longer context."
            )
        if not self._source:
            text = "".join(message["content"] + "\n\n" for message in messages)
            ids = self._tokenizer.encode(text, split_special_tokens=True)
            return Prompt(messages, len(ids), "", tuple(ids), extras)
        try:
            ids = self._tokenizer.apply_chat_template(
                list(messages),
                chat_template=_STOPPED_CLOCK + self._source,
                add_generation_prompt=True,
                sanitize_control_tokens=True,
                return_dict=False,
                **switches,
            )
        except TemplateError as error:
            raise UarcsError(f"{self._name} refuses these messages: {error}") from None
        end = self._tokenizer.backend_tokenizer.decode(
            ids[-_TOKENS_OF_AN_OPENING:], skip_special_tokens=False
        )
        opened = (f"{each.opening}\n" for each in THINKING_MARKERS if end.rstrip().endswith(each.opening))
        return Prompt(messages, len(ids), next(opened, ""), tuple(ids), extras)
