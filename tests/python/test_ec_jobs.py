"""The whole jobs against Python's integers and hashlib, and the forms that operands may take."""

import hashlib
import hmac
import random

import numpy as np
import pytest
from curve_reference import N, public_key

import griffin
from griffin import ec
from griffin.ec import Status

SECRETS = [random.Random(seed).randrange(1, N) for seed in range(6)]
KEYS = [public_key(secret) for secret in SECRETS]
HASHES = [random.Random(seed).randbytes(30) + bytes(2) for seed in range(6)]  # S32 drops zeros.


def array_of(values):
    return np.array([list(value) for value in values], np.uint8)


def rows_of(array):
    return [row.tobytes() for row in array]


def tagged(tag, *parts):
    prefix = hashlib.sha256(tag.encode()).digest()
    return int.from_bytes(hashlib.sha256(b"".join([prefix, prefix, *parts])).digest())


def even(secret):
    return secret if public_key(secret)[0] == 2 else N - secret


def schnorr(secret, message, nonce=77):
    r = public_key(nonce, "xonly")
    e = tagged("BIP0340/challenge", r, public_key(secret, "xonly"), message)
    return r + ((even(nonce) + e * even(secret)) % N).to_bytes(32)


def ecdsa(secret, digest, high=False, nonce=99):
    prefix, r = public_key(nonce)[0], public_key(nonce, "xonly")
    s = (int.from_bytes(digest) + int.from_bytes(r) * secret) * pow(nonce, -1, N) % N
    flip = (s > N // 2) != high
    return r + (N - s if flip else s).to_bytes(32) + bytes([prefix % 2 ^ flip])


def test_derive_children(kind):
    indices = [0, 1, 2**31 - 1]
    digests = [hmac.digest(HASHES[0], KEYS[0] + i.to_bytes(4), "sha512") for i in indices]
    keys, codes = ec.derive_children(
        KEYS[0], HASHES[0], kind.put(np.array(indices, np.int32)), return_chain_codes=True
    )
    assert kind.holds(keys)
    expected = [public_key(SECRETS[0] + int.from_bytes(digest[:32])) for digest in digests]
    assert rows_of(kind.get(keys)) == expected
    assert rows_of(kind.get(codes)) == [digest[32:] for digest in digests]


def test_taproot_output_keys(kind):
    keys = kind.put(array_of(KEYS))
    for roots in ([b""] * 6, HASHES):
        expected = [
            public_key(even(secret) + tagged("TapTweak", key[1:], root))
            for secret, key, root in zip(SECRETS, KEYS, roots, strict=True)
        ]
        found = ec.taproot_output_keys(keys, roots if roots[0] else None, return_parities=True)
        assert rows_of(kind.get(found[0])) == [key[1:] for key in expected]
        assert kind.get(found[1]).tolist() == [key[0] % 2 for key in expected]


def test_signatures(kind):
    keys, digests = kind.put(array_of(KEYS)), kind.put(array_of(HASHES))
    signed = [*HASHES[:5], HASHES[0]]
    verdicts = ec.verify_schnorr(keys, digests, list(map(schnorr, SECRETS, signed)))
    assert kind.holds(verdicts)
    assert kind.get(verdicts).tolist() == [True] * 5 + [False]
    messages = [bytes(size) for size in range(6)]
    assert kind.get(ec.verify_schnorr(keys, messages, list(map(schnorr, SECRETS, messages)))).all()

    signatures = array_of(map(ecdsa, SECRETS, signed, [True] + [False] * 5))
    plain = kind.put(signatures[:, :64].copy())
    verdicts, status = ec.verify_ecdsa(keys, digests, plain, return_status=True)
    assert kind.get(verdicts).tolist() == [False, True, True, True, True, False]
    assert kind.get(status).tolist() == [Status.HIGH_S, 0, 0, 0, 0, Status.WRONG_SIGNATURE]
    assert kind.get(ec.verify_ecdsa(keys, digests, plain, allow_high_s=True))[0]
    assert rows_of(kind.get(ec.recover(signed, kind.put(signatures)))) == KEYS


def test_sums_and_encodings(kind):
    points = kind.put(array_of(KEYS))
    sums, valid = ec.sum_points(points, [0, 2, 2, 6], return_mask=True)
    expected = [public_key(sum(SECRETS[:2])), bytes(33), public_key(sum(SECRETS[2:]))]
    assert rows_of(kind.get(sums)) == expected
    assert kind.get(valid).tolist() == [True, False, True]
    full = ec.convert(points, "uncompressed")
    assert rows_of(kind.get(full)) == [public_key(k, "uncompressed") for k in SECRETS]


SCAN, SPEND = SECRETS[4:]


def payment(transaction, k, label=None):
    """Its output and spending tweak, where the transaction's tweak is that one of KEYS."""
    secret = public_key(SECRETS[transaction] * SCAN)
    tweak = tagged("BIP0352/SharedSecret", secret, k.to_bytes(4))
    if label is not None:
        tweak += tagged("BIP0352/Label", SCAN.to_bytes(32), label.to_bytes(4))
    return public_key(SPEND + tweak, "xonly"), (tweak % N).to_bytes(32)


def test_silent_payments(kind):
    outpoint = bytes(range(36))
    total = sum(SECRETS[:2])
    tweak = ec.silent_payment_tweaks(kind.put(array_of(KEYS[:2])), np.array([0, 2]), [outpoint])
    factor = tagged("BIP0352/Inputs", outpoint, public_key(total))
    assert rows_of(kind.get(tweak)) == [public_key(total * factor)]

    paid = [payment(1, 1, 7), payment(1, 0), payment(2, 0, 0)]
    outputs = array_of([HASHES[0], *(output for output, _ in paid)])
    found = ec.scan_silent_payments(
        kind.put(array_of(KEYS[:3])), kind.put(outputs), [0, 1, 3, 4], SCAN, KEYS[5], labels=[0, 7]
    )
    assert found.outputs.tolist() == [1, 2, 3]
    assert found.labels.tolist() == [7, -1, 0]
    assert rows_of(found.tweaks) == [tweak for _, tweak in paid]


def test_a_scan_goes_on_past_an_unreadable_output():
    outputs = [None, payment(0, 0)[0], payment(1, 0)[0]]
    found, status = ec.scan_silent_payments(
        [KEYS[0], None], outputs, [0, 2, 3], SCAN, KEYS[5], return_status=True
    )
    assert found.outputs.tolist() == [1]
    assert status.tolist() == [Status.MISSING] * 2
    assert ec.scan_silent_payments([], [], [0], SCAN, KEYS[5]).tweaks.shape == (0, 32)


def column_forms(values):
    """Of values that have one size."""
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    size, texts = len(values[0]), [value.hex() for value in values]
    fixed = pa.array(values, pa.binary(size))
    return [
        texts,
        ["0x" + text.upper() for text in texts],
        np.array(texts),
        np.array(values, object),
        np.array(values, f"S{size}"),
        np.array(values, f"V{size}"),
        list(np.array(values, f"V{size}")),
        np.array(values, f"S{size}").repeat(2)[::2],
        fixed,
        pa.array(values[:1] + values, pa.binary(size))[1:],
        pa.chunked_array([fixed[:2], fixed[2:]]),
        *(pa.array(values, kind) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
        *(pa.array(texts, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
        pd.Series(values, index=range(len(values), 0, -1)),
        pd.Series(values, dtype="category"),
        pd.Series(texts),
        pd.Series(fixed, dtype=pd.ArrowDtype(fixed.type)),
    ]


def test_what_a_data_frame_holds():
    products = [public_key(k * int.from_bytes(h)) for k, h in zip(SECRETS, HASHES, strict=True)]
    for points, scalars in zip(column_forms(KEYS), column_forms(HASHES), strict=True):
        assert rows_of(ec.multiply(points, scalars)) == products, type(points)


def test_integer_columns():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    expected = rows_of(ec.derive_children(KEYS[0], HASHES[0], [3, 4]))
    for indices in (range(3, 5), np.uint32([3, 4]), pa.array([3, 4]), pd.Series([3, 4])):
        assert rows_of(ec.derive_children(KEYS[0], HASHES[0], indices)) == expected
    assert rows_of(ec.derive_children(KEYS[0], HASHES[0], 3)) == expected[:1]
    bad = [3, None, 2**31, -1]
    for indices in (bad, pa.array(bad), pd.Series(bad, dtype="Int64")):
        keys, status = ec.derive_children(KEYS[0], HASHES[0], indices, return_status=True)
        assert rows_of(keys) == [expected[0]] + [bytes(33)] * 3
        assert status.tolist() == [0, Status.MISSING, Status.INVALID_INDEX, Status.INVALID_INDEX]


def test_a_fixed_size_arrow_column_is_read_where_it_lies():
    pa = pytest.importorskip("pyarrow")
    memory = array_of(KEYS)
    column = pa.Array.from_buffers(pa.binary(33), 6, [None, pa.py_buffer(memory)])
    with pytest.raises(griffin.Error, match="overlaps"):  # A copy would not.
        ec.convert(column, "compressed", out=memory)


def test_a_null_or_a_wrong_length_fails_alone():
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    roots = [b"short", HASHES[1], None, HASHES[3]]
    good = rows_of(ec.taproot_output_keys(KEYS[:4], HASHES[:4]))
    texts = ["zz" * 32, HASHES[1].hex(), None, HASHES[3].hex()]
    for form in (roots, texts, pa.array(roots), pd.Series(roots), pd.Series(texts, dtype="string")):
        keys, valid, status = ec.taproot_output_keys(
            KEYS[:4], form, return_mask=True, return_status=True
        )
        assert rows_of(keys) == [bytes(32), good[1], bytes(32), good[3]]
        assert valid.tolist() == [False, True, False, True]
        assert status.tolist() == [Status.MALFORMED, 0, Status.MISSING, 0]
        with pytest.raises(griffin.Error, match="row 0 of merkle_roots"):
            ec.taproot_output_keys(KEYS[:4], form)

    fixed = pa.array([KEYS[0], None, KEYS[2]], pa.binary(33))
    assert ec.convert(fixed, "xonly", return_status=True)[1].tolist() == [0, Status.MISSING, 0]
    status = ec.sum_points(fixed, [0, 0, 1, 1, 3], return_status=True)[1]
    assert status.tolist() == [Status.INFINITY, 0, Status.INFINITY, Status.MISSING]
    assert ec.multiply(KEYS[:2], [None], return_status=True)[1].tolist() == [Status.MISSING] * 2


def test_a_null_message_is_not_an_empty_one():
    signatures = [schnorr(SECRETS[0], b"")] * 2
    verdicts, status = ec.verify_schnorr(KEYS[0], [b"", None], signatures, return_status=True)
    assert (verdicts.tolist(), status.tolist()) == ([True, False], [0, Status.MISSING])


def test_a_list_may_mix_point_formats():
    full = public_key(SECRETS[1], "uncompressed")
    off_curve = full[:-1] + bytes([full[-1] ^ 2])
    hybrid = bytes([6 + full[-1] % 2]) + full[1:]
    points = [KEYS[0], full, KEYS[2][1:].hex(), off_curve, hybrid]
    keys, status = ec.convert(points, "compressed", return_status=True)
    assert rows_of(keys)[:3] == [KEYS[0], KEYS[1], b"\x02" + KEYS[2][1:]]
    assert status.tolist() == [0, 0, 0, Status.INVALID_POINT, Status.INVALID_POINT]
    verdicts = ec.verify_ecdsa(points, HASHES[0], ecdsa(SECRETS[1], HASHES[0])[:64])
    assert verdicts.tolist() == [False, True, False, False, True]


def test_one_row_serves_all():
    expected = rows_of(ec.multiply(KEYS, [HASHES[0]] * 6))
    row = array_of(HASHES[:1])
    for one in (row, row[0], HASHES[:1], HASHES[0].hex(), np.array(HASHES[:1], "V32")[0]):
        assert rows_of(ec.multiply(KEYS, one)) == expected
    assert ec.multiply(np.empty((0, 33), np.uint8), row).shape == (0, 33)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ec.derive_children(KEYS[0], HASHES[0], [0, 2**31]), "row 1: .* hardened"),
        (lambda: ec.derive_children(KEYS[0], HASHES[0], [2**70]), "row 0: .* hardened"),
        (lambda: ec.derive_children(HASHES[1], HASHES[0], [0]), "32 bytes, but must have 33 or 65"),
        (lambda: ec.sum_points(KEYS, [0, 2]), "must run from 0 to 6"),
        (lambda: ec.sum_points(KEYS, [0, None, 6], return_mask=True), "row 1 of offsets is null"),
        (lambda: ec.verify_ecdsa(KEYS[0], HASHES[0], bytes(71)), "71 bytes, but must have 64"),
        (lambda: ec.verify_schnorr(KEYS[0], "hello", bytes(64)), "messages is text that is not"),
        (lambda: ec.verify_schnorr(KEYS, HASHES[:5], bytes(64)), r"messages has shape \[5, 32\]"),
        (lambda: ec.recover(HASHES[0], bytes(65)), "row 0: the signature's r, s or recovery id"),
        (lambda: ec.silent_payment_tweaks(KEYS, [0, 6], [bytes(36)] * 6), "outpoints has shape"),
        (lambda: ec.scan_silent_payments([], [], [0], 0, KEYS[0]), "scan_key is not a private"),
        (lambda: ec.scan_silent_payments([], [], [0], 1, KEYS[0], [-1]), "labels must be from 0"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(griffin.Error, match=message):
        call()


def test_statuses_are_the_librarys():
    describe = griffin._native.describe_status
    assert not any(describe(status).startswith("unknown") for status in Status)
    assert describe(len(Status)).startswith("unknown")
