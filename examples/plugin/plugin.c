/* A plug-in: torchvision's nms in C, and a queue of tensors as an opaque object.
 *
 *   cc -shared -fPIC *.c $(pkg-config --cflags wick) -o plugin.so
 *   wick run delay.py steps=5 --library plugin.so
 *   wick opcheck --library plugin.so nms Queue
 *
 * It links with nothing: its host has Wick's functions. */
#include "plugin.h"

wk_status wk_plugin_register(wk_library *library) {
  wk_status status = register_nms(library);
  return status ? status : register_queue(library);
}
