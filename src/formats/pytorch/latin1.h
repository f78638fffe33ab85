/* Protocol 2, which torch.save uses, has no bytes. Python 3 writes each as a character in UTF-8. */
#pragma once

#include "io/source.h"

/* The bytes that such text stands for. It is read through once, to find where they lie. */
const struct source *latin1_open(struct region text, struct arena *arena, struct error *error);

/* Decodes text in place, and returns its new size. It reads one byte past the end. */
size_t latin1_decode(uint8_t *bytes, size_t size);
