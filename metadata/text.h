/* Sets of characters, and comparisons of counted text with C strings. */
#ifndef TEXT_H
#define TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define TEXT_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define TEXT_DIGITS "0123456789"
#define TEXT_WORD TEXT_LETTERS TEXT_DIGITS

static inline bool text_is(const char *text, size_t length, const char *word) {
    return (length == 0 || *text == *word) && strlen(word) == length &&
           memcmp(text, word, length) == 0;
}

static inline bool text_starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* For a word of names, such as "none|mean|sum". Past the last, the length is 0. */
static inline int text_name_length(const char *name) { return (int)strcspn(name, "| \t\n"); }
static inline const char *text_next_name(const char *name) {
    name += text_name_length(name);
    return name + (*name == '|');
}

/* The position of the text in a list of words that ends with null, or -1. */
static inline int32_t text_find(const char *text, size_t length, const char *const *words) {
    for (int32_t i = 0; words[i]; i++)
        if (text_is(text, length, words[i]))
            return i;
    return -1;
}

#endif
