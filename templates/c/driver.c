/* Scores rows for `boost verify`. Usage: driver ROWS BYTES, with NUL-ended cells as its input. */
#define MODEL_HEADER_ONLY
#include "model.c"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_answer(const model_row *row)
{
#ifdef MODEL_CLASSES
    double probabilities[MODEL_CLASSES];
    const char *label = model_predict(row);
    int at = 0;
    while (at < MODEL_CLASSES && model_labels[at] != label)
        at++;
    printf("%d", at);
    model_predict_proba(row, probabilities);
    for (at = 0; at < MODEL_CLASSES; at++)
        printf(" %.17g", probabilities[at]);
    printf("\n");
#else
    printf("%.17g\n", model_predict(row));
#endif
}

int main(int count, char **arguments)
{
    size_t size = count == 3 ? strtoul(arguments[2], NULL, 10) : 0;
    char *input = malloc(size + 1), *next = input;
    if (count != 3 || !input || fread(input, 1, size, stdin) != size)
        return 1;
    for (long rows = atol(arguments[1]); rows > 0; rows--) {
        const char *cells[MODEL_COLUMNS + 1] = {NULL};
        model_row row;
        for (int at = 0; at != MODEL_COLUMNS; at++, next += strlen(next) + 1)
            cells[at] = next;
        int unread = model_read_row(&row, cells);
        if (unread)
            printf("! cannot read '%.60s'\n", strpbrk(cells[unread - 1], "\r\n") ? "..." : cells[unread - 1]);
        else
            print_answer(&row);
    }
    free(input);
    return 0;
}
