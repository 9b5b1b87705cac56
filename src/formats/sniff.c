/* Signatures, and for a zip the names of its members. */
#include "formats/sniff.h"

#include "base/error.h"
#include "formats/bytes.h"
#include "formats/npy.h"
#include "formats/safetensors.h"

enum { TEXT_SAMPLE = 4096 };

static const struct {
  const char *description, *advice;
} formats[] = {
    [WK_FORMAT_UNKNOWN] = {"of an unknown kind"},
    [WK_FORMAT_EMPTY] = {"empty"},
    [WK_FORMAT_TEXT] = {"a text file"},
    [WK_FORMAT_PT2] = {"an exported program"},
    [WK_FORMAT_TORCHSCRIPT] = {"a TorchScript archive"},
    [WK_FORMAT_TORCH_SAVE] = {"a state dict or another object from torch.save, which has no graph",
                              "export the model with torch.export.export and torch.export.save"},
    [WK_FORMAT_NPY] = {"a NumPy array"},
    [WK_FORMAT_NPZ] = {"an archive of NumPy arrays"},
    [WK_FORMAT_SAFETENSORS] = {"a safetensors file, which has tensors but no graph",
                               "export the model with torch.export.export and torch.export.save"},
    [WK_FORMAT_AOTINDUCTOR] = {"an AOTInductor package, which has compiled code but no graph",
                               "save the exported program itself, with torch.export.save"},
    [WK_FORMAT_PICKLE] = {"a bare pickle, or a file in torch.save's format from before PyTorch 1.6",
                          "load it in PyTorch, and export the model or save its weights again"},
    [WK_FORMAT_ONNX] = {"an ONNX model",
                        "export the PyTorch model with torch.export.export and torch.export.save"},
    [WK_FORMAT_EXECUTORCH] = {"an ExecuTorch program",
                              "save the exported program itself, with torch.export.save"},
    [WK_FORMAT_GGUF] = {"a GGUF file, which has tensors but no graph"},
    [WK_FORMAT_LFS_POINTER] = {"a Git LFS pointer", "fetch the real file with `git lfs pull`"},
    [WK_FORMAT_WEB_PAGE] = {"a web page", "download the file itself, and not the page about it"},
    [WK_FORMAT_WIDE_TEXT] = {"text in UTF-16", "save it as UTF-8"},
    [WK_FORMAT_GZIP] = {"compressed with gzip", "unpack it first"},
    [WK_FORMAT_BROKEN_ZIP] = {"an archive that is cut off (truncated) or damaged",
                              "download or copy it again"},
    [WK_FORMAT_OTHER_ZIP] = {"a zip archive of something else", "unpack it first"},
};

static bool has_member(const wk_zip *zip, const char *prefix, const char *ending) {
  for (int i = 0; i < zip->count; i++) {
    const char *rest = wk_after_prefix(zip->members[i].name, prefix);
    if (rest && wk_ends_with(rest, ending)) return true;
  }
  return false;
}

static wk_format classify_zip(const wk_zip *zip) {
  if (!zip) {
    if (wk_error_status() != WK_ERR_MEMORY) wk_error_take(NULL);
    return WK_FORMAT_BROKEN_ZIP;
  }
  if (has_member(zip, "models/", ".json") || wk_zip_find(zip, "serialized_exported_program.json"))
    return WK_FORMAT_PT2;
  if (has_member(zip, "data/aotinductor/", "")) return WK_FORMAT_AOTINDUCTOR;
  if (wk_zip_find(zip, "data.pkl"))
    return has_member(zip, "code/", "") ? WK_FORMAT_TORCHSCRIPT : WK_FORMAT_TORCH_SAVE;
  return zip->count == 0 || has_member(zip, "", ".npy") ? WK_FORMAT_NPZ : WK_FORMAT_OTHER_ZIP;
}

/* A protocol buffer that opens with a small ir_version and then has another field of a model. */
static bool is_onnx(const wk_blob *blob) {
  return blob->size > 3 && blob->data[0] == 0x08 && blob->data[1] < 0x20 && blob->data[2] &&
         strchr("\x12\x1a\x22\x28\x32\x3a\x42", blob->data[2]);
}

static bool is_text(const wk_blob *blob) {
  enum { ESCAPE = 0x1b }; /* starts a colour code */
  for (size_t i = 0; i < blob->size && i < TEXT_SAMPLE; i++) {
    uint8_t c = blob->data[i];
    if (c < ' ' && (c < '\t' || c > '\r') && c != ESCAPE) return false;
  }
  return true;
}

wk_format wk_format_sniff(wk_blob *blob) {
  if (!blob || wk_failed()) return WK_FORMAT_UNKNOWN;
  if (blob->size == 0) return WK_FORMAT_EMPTY;
  if (wk_zip_has_signature(blob)) {
    wk_scope scope = wk_scope_begin();
    wk_format format = classify_zip(wk_zip_open(blob));
    wk_scope_end(scope, NULL);
    return format;
  }
  if (wk_npy_has_signature(blob)) return WK_FORMAT_NPY;
  if (wk_safetensors_has_signature(blob)) return WK_FORMAT_SAFETENSORS;
  if (wk_blob_starts_with(blob, "version https://git-lfs")) return WK_FORMAT_LFS_POINTER;
  if (wk_blob_starts_with(blob, "<!") || wk_blob_starts_with(blob, "<html"))
    return WK_FORMAT_WEB_PAGE;
  if (wk_blob_starts_with(blob, "\xff\xfe") || wk_blob_starts_with(blob, "\xfe\xff"))
    return WK_FORMAT_WIDE_TEXT;
  if (wk_blob_starts_with(blob, "\x1f\x8b")) return WK_FORMAT_GZIP;
  if (is_text(blob)) return WK_FORMAT_TEXT;
  if (wk_blob_starts_with(blob, "GGUF")) return WK_FORMAT_GGUF;
  if (blob->size > 8 && memcmp(blob->data + 4, "ET1", 3) == 0) return WK_FORMAT_EXECUTORCH;
  if (blob->size > 2 && blob->data[0] == 0x80 && blob->data[1] <= 5) return WK_FORMAT_PICKLE;
  return is_onnx(blob) ? WK_FORMAT_ONNX : WK_FORMAT_UNKNOWN;
}

bool wk_format_refuse(wk_format found, const char *wanted) {
  const char *advice = formats[found].advice;
  return wk_fail(WK_ERR_FORMAT, "expected %s, but this is %s%s%s", wanted,
                 formats[found].description, advice ? "; " : "", advice ? advice : "");
}
