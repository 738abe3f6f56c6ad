#define VALUE (100 + N)
