/* Takes apart a parameter's type as torchffi::describe spells it, such as `SymInt[2]?`. */
#ifndef TYPES_H
#define TYPES_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *spelling;
    size_t base_length;
    bool is_optional, is_list, has_holes;
    int length; /* of a list, or 0 for any */
} type;

static inline type type_read(const char *spelling) {
    const char *bracket = strchr(spelling, '[');
    return (type){.spelling = spelling,
                  .base_length = strcspn(spelling, "?[("),
                  .is_optional = spelling[strlen(spelling) - 1] == '?',
                  .is_list = bracket != NULL,
                  .has_holes = bracket && bracket[-1] == '?',
                  .length = bracket ? (int)strtol(bracket + 1, NULL, 10) : 0};
}

/* Whether the type, or its items, is `base`. */
static inline bool type_is(type of, const char *base) {
    return strlen(base) == of.base_length && strncmp(of.spelling, base, of.base_length) == 0;
}

#endif
