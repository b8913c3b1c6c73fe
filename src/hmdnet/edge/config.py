"""A device's config file."""

from pathlib import Path
from typing import Dict, Optional
from urllib.parse import urlparse

from pydantic import ConfigDict, Field, SecretStr, field_serializer, field_validator, model_validator

from hmdnet.edge.addresses import can_be_overheard, is_web_address
from hmdnet.edge.camera import MOST_CAMERAS, Camera, CameraName
from hmdnet.registry.address import CHAMPION, LOCAL_DEVICE, NAME_PATTERN, ModelUri
from hmdnet.registry.rest import Credentials, Server
from hmdnet.runtime.documents import Document
from hmdnet.runtime.platforms import BackendChoice


class Cameras(Document):
    """All that `watch` needs where there is no agent."""

    model_config = ConfigDict(extra="forbid")

    cameras: Dict[CameraName, Camera] = Field(default={}, max_length=MOST_CAMERAS)


class AgentConfig(Cameras):
    name: str = Field(pattern=NAME_PATTERN)
    url: str
    username: Optional[str] = None
    password: Optional[SecretStr] = None
    token: Optional[SecretStr] = None
    ca_file: Optional[Path] = None
    allow_plain_http: bool = False
    model: str = Field(pattern=NAME_PATTERN)
    alias: str = Field(CHAMPION, pattern=r"^[\w-]+$")
    backend: BackendChoice = "auto"
    state_folder: Path = Path("/var/lib/hmdnet")
    poll_seconds: float = Field(30, ge=0.1, le=3600)

    @field_validator("name")
    @classmethod
    def _is_not_reserved(cls, name: str) -> str:
        if name == LOCAL_DEVICE:
            raise ValueError(f"{LOCAL_DEVICE} means the machine that runs the pipeline, which needs no agent")
        return name

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        if not is_web_address(url) or "@" in urlparse(url).netloc:
            raise ValueError("write it as https://HOST[:PORT], without a user or password in it")
        return url

    @model_validator(mode="after")
    def _is_not_overheard(self) -> "AgentConfig":
        if can_be_overheard(self.url) and not self.allow_plain_http:
            raise ValueError(
                "url is plain http, so anyone on the network could read the password and swap the model. "
                "Use https, or, inside a VPN, allow_plain_http"
            )
        return self

    @field_serializer("password", "token", when_used="json")
    def _reveal(self, secret: Optional[SecretStr]) -> Optional[str]:
        return secret.get_secret_value() if secret else None

    @property
    def follows(self) -> ModelUri:
        return ModelUri(self.model, self.alias)

    @property
    def folder(self) -> Path:
        return self.state_folder.expanduser().resolve()

    @property
    def cameras_folder(self) -> Path:
        """Holds a folder for each camera."""
        return self.folder / "cameras"

    def connect(self) -> Server:
        ca_file = str(self.ca_file.expanduser()) if self.ca_file else None
        return Server(
            self.url, Credentials(self.username, self._reveal(self.password), self._reveal(self.token), ca_file)
        )
