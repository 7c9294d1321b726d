/* A library that scenes.c loads and unloads all the time. */
void compute(void);

void compute(void)
{
    static volatile long counter;
    for (int i = 0; i < 200000; i++)
        counter++;
}
