"""JSON documents that carry a format version. Pydantic evaluates annotations, so they are spelt for Python 3.8."""

import json
from typing import Literal, Type, TypeVar, Union

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from typing_extensions import Annotated

from hmdnet.errors import HmdnetError

Precision = Literal["fp32", "fp16", "int8"]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]

_Document = TypeVar("_Document", bound="Document")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Document(Frozen):
    format_version: int = 1

    @classmethod
    def parse(cls: Type[_Document], data: Union[bytes, str], origin: object) -> _Document:
        """Errors name the field and never its value, which may be a secret."""
        try:
            fields = json.loads(data)
            if fields.get("format_version", 0) > cls.model_fields["format_version"].default:
                raise HmdnetError(f"{origin}: made by a newer hmdnet. Upgrade to use it.")
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ") for fault in error.errors())
            raise HmdnetError(f"{origin}: {'; '.join(faults).replace('Value error, ', '')}") from None
        except json.JSONDecodeError as error:
            raise HmdnetError(f"{origin} line {error.lineno}: not valid JSON: {error.msg}") from None
        except (ValueError, TypeError, AttributeError):
            raise HmdnetError(f"{origin}: damaged, or another kind of file") from None

    def encode(self) -> bytes:
        return self.model_dump_json(indent=2).encode()
