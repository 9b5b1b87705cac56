"""Pretrained models, exported as they are, give PyTorch's results on real inputs."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import scipy.io.wavfile
import scipy.signal
import torch
import transformers
from export_pretrained import EXAMPLES, SENTENCE, export, photograph
from safetensors.torch import load_file

# The greatest error in an output, as a fraction of its largest value.
BOUND = 1e-4
SAMPLE_RATE = 16000


def speech():
    """SENTENCE, spoken."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "speech.wav"
        subprocess.run(["espeak-ng", "-w", path, SENTENCE], check=True)
        rate, samples = scipy.io.wavfile.read(path)
    return scipy.signal.resample_poly(samples / 32768, SAMPLE_RATE, rate).astype("float32")


def hear(name):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    return dict(extractor(speech(), sampling_rate=SAMPLE_RATE, return_tensors="pt"))


def see(name):
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return dict(processor(photograph(), return_tensors="pt"))


def whisper():
    name = "openai/whisper-tiny"
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, language="en", task="transcribe")
    heard = tokenizer(SENTENCE, return_tensors="pt")["input_ids"]
    return model.eval(), hear(name) | {"decoder_input_ids": heard, "use_cache": False}


def t5():
    name = "google-t5/t5-small"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    question = tokenizer(f"translate English to German: {SENTENCE}", return_tensors="pt")
    answer = tokenizer("<pad> Der Leuchtturmwärter kürzte den Docht", return_tensors="pt")
    return model.eval(), dict(question, decoder_input_ids=answer["input_ids"], use_cache=False)


def dinov2():
    name = "facebook/dinov2-small"
    return transformers.AutoModel.from_pretrained(name).eval(), see(name)


def detr():
    name = "facebook/detr-resnet-50"
    return transformers.AutoModelForObjectDetection.from_pretrained(name).eval(), see(name)


def wav2vec2():
    name = "facebook/wav2vec2-base-960h"
    return transformers.AutoModelForCTC.from_pretrained(name).eval(), hear(name)


MODELS = EXAMPLES | {make.__name__: make for make in (whisper, t5, dinov2, detr, wav2vec2)}


@pytest.mark.parametrize("name", MODELS)
def test_every_output_matches(wick, name):
    export(name, MODELS[name](), wick.folder)
    done = wick.command("run", f"{name}.pt2", "-o", "results.safetensors")
    assert done.returncode == 0, done.stderr
    got = load_file(wick.folder / "results.safetensors")
    want = load_file(wick.folder / f"{name}.expected.safetensors")
    assert got.keys() == want.keys()
    for key, expected in want.items():
        largest = expected.abs().max().item()
        torch.testing.assert_close(got[key], expected, rtol=0, atol=BOUND * largest)
        print(f"{name} {key}: error {(got[key] - expected).abs().max() / largest:.1e}")
    shutil.rmtree(wick.folder)  # pytest would keep gigabytes from its last few runs
