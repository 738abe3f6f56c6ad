#define START 101
