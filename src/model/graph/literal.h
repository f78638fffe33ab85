/* Names and values as computation.txt spells them: by value if they are small, and else by a
 * checksum. Equal values are spelled alike, however they are stored. */
#pragma once

#include "io/reader.h"
#include "tensor/tensor.h"

/* The most that is spelled by value. */
#define LITERAL_ELEMENTS 32
#define LITERAL_TEXT 400

void print_quoted(struct buffer *out, struct span text);

/* A name, in quotes if it has anything but letters, digits and "_./-". */
void print_word(struct buffer *out, struct span name);

/* " key=", which a value then follows. */
void print_key(struct buffer *out, struct span key);

/* " float32[2,3]". */
void print_type(struct buffer *out, uint32_t dtype, struct shape shape);

void print_number(struct buffer *out, const struct dtype *dtype, const void *element);
void print_checksum(struct buffer *out, uint32_t crc);

/* These two take a region of the reader's source. A failure is left in the reader. */
uint32_t region_checksum(uint32_t crc, struct region bytes, struct reader *reader);
void print_string(struct buffer *out, struct region string, struct reader *reader);

/* Appends the type and shape that go before a tensor's values, unless those show them. Returns
 * whether there are values to follow. */
bool print_literal_type(struct buffer *out, uint32_t dtype, struct shape shape, bool is_by_value);

bool print_tensor(struct buffer *out, const struct tensor *tensor, struct error *error);

/* A list between brackets, or its checksum if it is long. Starts zeroed. */
struct list_literal {
    struct buffer text;
    uint32_t crc;
    bool is_long;
};

/* Returns the buffer to print the next item into. */
struct buffer *list_literal_next(struct list_literal *list);

/* Appends the list, and frees it. */
void list_literal_end(struct list_literal *list, struct buffer *out);

/* " scale=0.5 zero_point=3". */
bool print_quantization(struct buffer *out, const struct quantization *quantization,
                        struct error *error);
