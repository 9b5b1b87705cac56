/* Joins the layers: installs the library's primitives and decompositions in the dispatcher. */
#pragma once

/* Every entry point calls this first. It is thread-safe, cannot fail, and parses nothing. */
void wk_startup(void);
