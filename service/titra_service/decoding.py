"""JSON to typed values, with errors that name the field and never repeat a value."""

import re

import msgspec

from titra_service.problems import Refusal

_NOT_FINITE = re.compile(rb'"(?<=\w")\s*:\s*-?(?:NaN|Infinity)')
_PLAIN_WORDS = {
    r"Invalid enum value .*": "Not one of the allowed values",
    r"Expected `float` [<>]= -?1e\+30|Number out of range": "Expected a finite number",
    r"Expected `str` matching regex .*": "The NUL character is not allowed",
    r"Object contains unknown field .*": "Unknown field",
    r"Object missing required field .*": "Missing field",
}


def decode[Decoded](
    decoder: msgspec.json.Decoder[Decoded], body: bytes | memoryview | msgspec.Raw
) -> Decoded:
    try:
        try:
            return decoder.decode(body)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Many encoders write NaN, which is not JSON. As an overflow, it has a field to name.
            return decoder.decode(_NOT_FINITE.sub(b'":1e999', bytes(body)))
    except msgspec.ValidationError as error:
        raise invalid(error) from None
    except msgspec.DecodeError as error:
        raise Refusal(422, f"The body cannot be read. {error}.") from None
    except UnicodeDecodeError:
        raise Refusal(422, "The body is not UTF-8.") from None
    except RecursionError:
        raise Refusal(422, "The body is nested too deeply.") from None


def invalid(error: msgspec.ValidationError) -> Refusal:
    located = re.fullmatch(r"(.*) - at `(?:key` in `)?\$\.?([^`]*)`", str(error), re.DOTALL)
    message, field = located.groups() if located else (str(error), "")
    if named := re.fullmatch(r"Object \w+ \w+ field `(.*)`", message, re.DOTALL):
        field = f"{field}.{named[1][:64]}".removeprefix(".")
    for pattern, words in _PLAIN_WORDS.items():
        if re.fullmatch(pattern, message, re.DOTALL):
            return fault(field, words)
    return fault(field, message)


def fault(field: str, message: str, status: int = 422) -> Refusal:
    return Refusal(status, f"{field or 'The body'}: {message}.", field)
