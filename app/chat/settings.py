"""The `[chat]` table."""

from typing import Annotated

from pydantic import Field, PositiveInt

from ...agent.settings import Section
from ...session.settings import Setting
from ...tools.schedules.settings import LimitSettings, limits_from_start

_Url = Annotated[str, Field(pattern=r"^https?://[^/\s]+\S*$")]
_WEEK = 7 * 24 * 3600


class ChannelSettings(LimitSettings):
    users: list[PositiveInt] = []
    """The ids of the only users who are heard. With none, the channel is off."""


class TelegramSettings(ChannelSettings):
    base_url: _Url = "https://api.telegram.org"
    """Where the Bot API is."""


class DiscordSettings(ChannelSettings):
    base_url: _Url = "https://discord.com/api/v10"
    """Where the REST API is. It names the gateway."""


class ChatSettings(Section):
    answer_timeout: Annotated[float, Field(gt=0, le=_WEEK)] = 600
    """Seconds after which a request with no answer is rejected."""
    draft_timeout: Annotated[float, Field(gt=0, le=_WEEK)] = 24 * 3600
    """Seconds for which a draft's buttons work. After that it waits in `sayso review`."""
    relay_after: Annotated[float, Field(ge=0, le=_WEEK)] = 120
    """Seconds after which a request on the screen goes to chat too. With 0, none does."""
    telegram: TelegramSettings = TelegramSettings.model_construct()
    discord: DiscordSettings = DiscordSettings.model_construct()

    @property
    def channels(self) -> dict[str, ChannelSettings]:
        """Those that are on."""
        both = {"telegram": self.telegram, "discord": self.discord}
        return {name: channel for name, channel in both.items() if channel.users}


CHAT = Setting("chat", ChatSettings, from_start=limits_from_start)
