/* The plain perceptron loop, left to the compiler to vectorise.
 * peers.py builds it with REAL as the type of the data and SUM as the type of a score. */
#include <stdint.h>

static inline SUM dot(const REAL *restrict a, const REAL *restrict b, int64_t width) {
    SUM sum = 0;
    for (int64_t j = 0; j < width; j++)
        sum += (SUM)a[j] * b[j];
    return sum;
}

/* plane holds the weights and then the bias. counts receives the epochs and then the updates. */
void train(const REAL *restrict x, const int8_t *restrict y, int64_t rows, int64_t width, int64_t cap,
           REAL *restrict plane, int64_t *restrict counts) {
    int64_t epochs = 0, updates = 0, before = -1;
    for (; epochs < cap && updates != before; epochs++) {
        before = updates;
        for (int64_t i = 0; i < rows; i++) {
            const REAL *row = &x[i * width];
            const REAL step = y[i];
            if (step * (dot(plane, row, width) + plane[width]) <= 0) {
                for (int64_t j = 0; j < width; j++)
                    plane[j] += step * row[j];
                plane[width] += step;
                updates++;
            }
        }
    }
    counts[0] = epochs;
    counts[1] = updates;
}
