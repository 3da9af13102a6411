"""What an operator can set. Each field is the environment variable PERSONA_<NAME>."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from model_core.errors import PersonaError
from model_core.options import Device, EngineOptions, Precision, RuntimeName, Source, usable_cores

PREFIX = "PERSONA_"
MAX_BATCH = 256

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1, le=256)
    device: Device = "auto"
    runtime: RuntimeName = "auto"
    precision: Precision = "auto"
    threads: int | None = Field(None, ge=1)
    block_list: Path | None = None
    block_extra: Path | None = None
    source: Source | None = None
    min_match: float | None = Field(None, ge=0, le=1)
    api_key: SecretStr | None = None
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    redis_url: SecretStr | None = None
    cache_ttl: int = Field(3600, ge=0, le=2**31)
    cache_mb: int = Field(32, ge=1)
    queue_size: int = Field(256, ge=1)
    batch_queue_size: int = Field(4 * MAX_BATCH, ge=MAX_BATCH)
    timeout: Seconds = 10
    batch_timeout: Seconds = 300
    drain_delay: int = Field(1, ge=0)
    access_log: bool = True

    @field_validator("cors_origins", "allowed_hosts", mode="before")
    @classmethod
    def _split_list(cls, items: Any) -> Any:
        if not isinstance(items, str):
            return items
        return [item.rstrip("/") for item in items.replace(",", " ").split()]

    @field_validator("allowed_hosts")
    @classmethod
    def _check_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        if any(host != "*" and ("/" in host or "*" in host) for host in hosts):
            raise ValueError("give whole host names, such as chat.example, or * for any")
        return hosts

    @field_validator("api_key", "redis_url")
    @classmethod
    def _trim_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        """A secret read from a file ends in a newline, which no client can send in a header."""
        if secret is None:
            return None
        if not (text := secret.get_secret_value().strip()):
            raise ValueError("it holds only spaces. Give it a value or unset it")
        return SecretStr(text)

    def engine_options(self) -> EngineOptions:
        return EngineOptions(
            device=self.device,
            runtime=self.runtime,
            precision=self.precision,
            threads=self.threads or max(1, usable_cores() // self.workers),
            block_list=self.block_list,
            block_extra=self.block_extra,
            source=self.source,
            min_match=self.min_match,
        )


def load_settings(**flags: Any) -> Settings:
    """The environment's settings, overridden by the flags that are not None."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        # The message leaves the value out: it may be a password.
        first = error.errors()[0]
        name = str(first["loc"][0])
        source = f"--{name}" if name in given else PREFIX + name.upper()
        raise PersonaError(f"{source}: {first['msg'].removeprefix('Value error, ')}.") from None


def unknown_variables() -> list[str]:
    """Variables that look like settings and are none, such as a misspelt PERSONA_API_KEY."""
    known = {PREFIX + name.upper() for name in Settings.model_fields}
    return sorted(name for name in os.environ if name.startswith(PREFIX) and name.upper() not in known)
