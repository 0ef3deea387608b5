/* ThreadSanitizer's program. */
#include <stdio.h>

#include "../c/churn.h"

int main(void) {
    int wrong = churn_on_threads();
    printf("threads: %d passed, %d failed\n", wrong == 0, wrong != 0);
    return wrong != 0;
}
