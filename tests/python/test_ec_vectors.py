"""The BIPs' own vectors, from the folder GRIFFIN_VECTORS, through the whole jobs alone."""

import csv
import hashlib
import itertools
import json
import os
import re
from pathlib import Path

import pytest
from curve_reference import N

from griffin import ec

BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
UNSPENDABLE = bytes.fromhex("50929b74c1a04954b78b4b6035e97a5e078a5a0f28ec96d547bfee9ace803ac0")


def read(name):
    folder = os.environ.get("GRIFFIN_VECTORS")
    if not folder:
        pytest.skip("GRIFFIN_VECTORS is not set")
    return (Path(folder) / name).read_text()


def extended(text):
    """The index, chain code and key."""
    data = sum(BASE58.index(c) * 58**i for i, c in enumerate(reversed(text))).to_bytes(82)
    return int.from_bytes(data[9:13]), data[13:45], data[45:78]


def child(key, chain_code, index, device):
    results = ec.derive_children(key, chain_code, [index], return_chain_codes=True, device=device)
    return tuple(array.tobytes() for array in results)


def test_bip32(device):
    *valid, invalid = read("bip32.mediawiki").split("===Test vector ")[1:]
    derived = hardened = 0
    for vector in valid:
        chain = [extended(text) for text in re.findall(r"ext pub: (\w+)", vector)]
        secrets = [extended(text)[2][1:] for text in re.findall(r"ext prv: (\w+)", vector)]
        assert ec.public_keys(secrets, device=device).tobytes() == b"".join(k for *_, k in chain)
        for (_, chain_code, key), (index, *expected) in itertools.pairwise(chain):
            if index < 2**31:
                assert child(key, chain_code, index, device) == tuple(reversed(expected))
                derived += 1
            else:
                with pytest.raises(ValueError, match="hardened"):
                    child(key, chain_code, index, device)
                hardened += 1
    assert (derived, hardened) == (6, 7)

    bad_keys = re.findall(r"(xpub\w+) \((?:invalid pubkey|pubkey version)", invalid)
    assert len(bad_keys) == 4
    for _, chain_code, key in map(extended, bad_keys):
        with pytest.raises(ValueError, match="not a valid encoding"):
            child(key, chain_code, 0, device)


def test_bip86(device):
    text = read("bip86.mediawiki")
    _, chain_code, account = extended(re.search(r"xpub = (\w+)", text)[1])
    pattern = r"0'/(\d)/(\d)\n.*\n.*\ninternal_key = (\w+)\noutput_key += (\w+)"
    addresses = re.findall(pattern, text)
    assert len(addresses) == 3
    for branch, index, internal, output in addresses:
        key, _ = child(*child(account, chain_code, int(branch), device), int(index), device)
        assert key[1:].hex() == internal
        for form in (key, internal, ec.convert(key, "uncompressed")):
            assert ec.taproot_output_keys(form, device=device).tobytes().hex() == output


def test_bip340(device):
    rows = list(csv.DictReader(read("bip340-test-vectors.csv").splitlines()))
    assert len(rows) == 19
    columns = [[row[name] for row in rows] for name in ("public key", "message", "signature")]
    expected = [row["verification result"] == "TRUE" for row in rows]
    assert ec.verify_schnorr(*columns, device=device).tolist() == expected
    alone = [ec.verify_schnorr(*row, device=device).item() for row in zip(*columns, strict=True)]
    assert alone == expected


def witness_items(text):
    data = bytes.fromhex(text)[1:]
    while data:
        yield data[1 : 1 + data[0]]
        data = data[1 + data[0] :]


def eligible_key(vin):
    """Reading scripts is the caller's part of BIP 352."""
    spent = bytes.fromhex(vin["prevout"]["scriptPubKey"]["hex"])
    script = bytes.fromhex(vin["scriptSig"])
    witness = list(witness_items(vin["txinwitness"]))
    if spent.startswith(b"\x76\xa9\x14"):
        pieces = (script[end - 33 : end] for end in range(len(script), 32, -1))
        return next((p for p in pieces if hash160(p) == spent[3:23]), None)
    if spent.startswith(b"\x00\x14") or (spent[0] == 0xA9 and script.startswith(b"\x16\x00\x14")):
        return witness[-1] if len(witness[-1]) == 33 else None
    if not spent.startswith(b"\x51\x20"):
        return None
    if len(witness) > 1 and witness[-1][0] == 0x50:
        witness.pop()
    return None if len(witness) > 1 and witness[-1][1:33] == UNSPENDABLE else spent[2:]


def hash160(data):
    return hashlib.new("ripemd160", hashlib.sha256(data).digest()).digest()


def index_entry(vins, device):
    """The sum of the keys and the tweak, in hex, or None for a transaction to skip."""
    keys = [key for key in map(eligible_key, vins) if key is not None]
    least = min(bytes.fromhex(v["txid"])[::-1] + v["vout"].to_bytes(4, "little") for v in vins)
    options = {"device": device, "return_status": True}
    total, status = ec.sum_points(keys, [0, len(keys)], **options)
    tweak, same_status = ec.silent_payment_tweaks(keys, [0, len(keys)], [least], **options)
    assert status[0] == same_status[0] and status[0] in (ec.Status.OK, ec.Status.INFINITY)
    return (None, None) if status[0] else (total.tobytes().hex(), tweak.tobytes().hex())


def test_bip352(device):
    cases = json.loads(read("bip352-send-and-receive.json"))
    receivers = [receiver for case in cases for receiver in case["receiving"]]
    assert len(receivers) == 29
    for receiver in receivers:
        given, expected = receiver["given"], receiver["expected"]
        total, tweak = index_entry(given["vin"], device)
        assert (total, tweak) == (expected.get("input_pub_key_sum"), expected["tweak"])
        if tweak is None:
            continue
        keys, outputs = given["key_material"], given["outputs"]
        found = ec.scan_silent_payments(
            [tweak],
            outputs,
            [0, len(outputs)],
            keys["scan_priv_key"],
            ec.public_keys([keys["spend_priv_key"]]),
            given["labels"],
            device=device,
        )
        paid = [outputs[index] for index in found.outputs]
        spend = int(keys["spend_priv_key"], 16)
        secrets = [(spend + int.from_bytes(t.tobytes())) % N for t in found.tweaks]
        assert ec.public_keys(secrets, "xonly").tobytes().hex() == "".join(paid)
        assert set(found.labels) <= {-1, *given["labels"]}
        if "n_outputs" in expected:
            assert len(paid) == expected["n_outputs"]
        else:
            tweaks = [t.tobytes().hex() for t in found.tweaks]
            wanted = {o["pub_key"]: o["priv_key_tweak"] for o in expected["outputs"]}
            assert dict(zip(paid, tweaks, strict=True)) == wanted
