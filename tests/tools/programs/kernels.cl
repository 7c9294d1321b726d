static inline float square(float x)
{
    return x * x + 3.0f; /* the inlined line */
}

__kernel void scale(__global float *out, __global const float *in)
{
    unsigned i = __builtin_amdgcn_workitem_id_x();
    float value = in[i]; /* the load */
    out[i] = square(value);
}

__kernel void fill(__global int *out, int value)
{
    out[__builtin_amdgcn_workitem_id_x()] = value; /* the store */
}
