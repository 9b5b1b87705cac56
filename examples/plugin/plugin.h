#pragma once

#include <wick/library.h>

#define QUEUE_CLASS "__torch__.torch.classes.example.Queue"

wk_status register_nms(wk_library *library);
wk_status register_queue(wk_library *library);
