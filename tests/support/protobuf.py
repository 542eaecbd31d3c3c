"""Just enough of protobuf's wire format for the Talos stand-in."""

import struct


def encode(*fields):
    """Each field is a number and a value: an int, a float, text or bytes. None is left out."""
    return b"".join(_field(number, value) for number, value in fields if value is not None)


def decode(data):
    """The last value of each field: an int or bytes."""
    fields, at = {}, 0
    while at < len(data):
        tag, at = _read_varint(data, at)
        value, at = _read_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[tag >> 3] = value
    return fields


def as_struct(mapping):
    """A google.protobuf.Struct."""
    return encode(*((1, encode((1, key), (2, _as_value(item)))) for key, item in mapping.items()))


def _as_value(value):
    match value:
        case None:
            return encode((1, 0))
        case bool():
            return encode((4, value))
        case int() | float():
            return encode((2, float(value)))
        case str():
            return encode((3, value))
        case dict():
            return encode((5, as_struct(value)))
    return encode((6, encode(*((1, _as_value(item)) for item in value))))


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number):
    data = bytearray()
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    return bytes([*data, number])


def _read_varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return number, at
