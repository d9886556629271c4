"""Automatic hiding, after a job has remembered or read a range."""

from typing import Any

from lorewright.books import hiding
from lorewright.library.chat_settings import settings_as
from lorewright.living.settings import LivingSettings
from lorewright.living.unread import kept_visible
from worker.engine.commit import Commit

_MESSAGES_A_STEP = 45


def advance(commit: Commit[Any]) -> None:
    """With living memory on, automatic jobs hide in steps, together with the head of the prompt."""
    tx, request = commit.tx, commit.request
    settings = settings_as(LivingSettings, tx, request.chat)
    context = settings.narration.context_tokens
    is_stepped = commit.job.automatic and settings.living.enabled
    step = hiding.HidingStep(_MESSAGES_A_STEP, context and context // 3) if is_stepped else None
    hiding.claim(tx, request.chat, settings.auto_hide, request.span, kept_visible, step)
