#define FILLING 101
