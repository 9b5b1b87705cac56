"""The examples, built alone against the installed library, give PyTorch's answers."""

import runpy

import numpy
import torch
from PIL import Image
from torch import nn


def recipe(shell, example):
    return runpy.run_path(f"{shell.root}/examples/{example}/export.py")


def check_image(shell):
    model = nn.Sequential(nn.Conv2d(3, 4, 3, stride=2), nn.ReLU(), nn.Flatten(), nn.Linear(196, 6))
    labels = ["ant", "bee", "cat", "dog", "eel", "fox"]
    recipe(shell, "image")["export"](model, 16, labels, shell.folder / "model.pt2")
    rows, columns = numpy.mgrid[:40, :60]
    colours = numpy.stack([6 * rows, 4 * columns, 255 - 2 * (rows + columns)], axis=-1)
    Image.fromarray(colours.astype(numpy.uint8)).save(shell.folder / "picture.jpg", quality=95)

    pixels = torch.tensor(numpy.array(Image.open(shell.folder / "picture.jpg")))
    middle = pixels.permute(2, 0, 1)[None, :, :, 10:50] / 255
    image = nn.functional.interpolate(middle, 16, mode="bilinear", antialias=True)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    odds, classes = model((image - mean) / deviation)[0].softmax(0).topk(5)

    lines = [line.split() for line in shell("./classify_image model.pt2 picture.jpg").splitlines()]
    assert [line[1:] for line in lines] == [[str(i), labels[i]] for i in classes.tolist()]
    # JPEG decoders may differ by a level or two.
    percents = torch.tensor([float(line[0].rstrip("%")) for line in lines])
    torch.testing.assert_close(percents, 100 * odds, atol=0.2, rtol=0)
    assert "cannot classify" in shell("./classify_image model.pt2 model.pt2", status=1)


def check_audio(shell):
    made = recipe(shell, "audio")
    model = made["Effect"]()
    made["export"](model, shell.folder / "effect.pt2")
    samples = torch.randn(3000)
    samples.numpy().tofile(shell.folder / "in.f32")
    shell("./process_audio effect.pt2 < in.f32 > out.f32")
    got = torch.from_numpy(numpy.fromfile(shell.folder / "out.f32", dtype=numpy.float32))
    in_one_piece = samples + model.mix(model.lstm(samples[:, None])[0]).flatten()
    torch.testing.assert_close(got, in_one_piece)


def check_fortran(shell):
    made = recipe(shell, "fortran")
    model = made["Flux"]()
    made["export"](model, shell.folder / "flux.pt2")
    state = torch.arange(1, 7)[:, None] / torch.arange(1, 4)
    for _ in range(3):
        flux = model.net(state)
        state[:, 0] += flux[:, 0] - flux[:, 1]
    got = numpy.loadtxt(shell("./heat_flux flux.pt2").splitlines(), dtype=numpy.float32)
    torch.testing.assert_close(torch.from_numpy(got), torch.cat([state[:, :1], flux], dim=1))
    assert "absent.pt2: cannot open it" in shell("./heat_flux absent.pt2", status=1)


def test_the_examples_build_alone_and_agree_with_pytorch(shell):
    shell("cp -r $ROOT/examples . && cmake -S examples -B . && cmake --build .")
    torch.manual_seed(0)
    with torch.no_grad():
        check_image(shell)
        check_audio(shell)
        check_fortran(shell)
