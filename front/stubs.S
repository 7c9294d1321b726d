/* The exported names of a front. Each stub puts its index in a scratch register and jumps through
 * front_targets[], so the arguments and the return address reach the target untouched.
 *
 * bind_and_resume calls front_bind(index), and the original call goes on at the address returned.
 * pass_index hands the call to a C function, with the index in the bits of its first floating-point
 * argument: no Fortran binding has one. */
#include "front/fortran.h"

#if defined __x86_64__

.macro stub_body index
    movl $\index, %r11d
    jmp *front_targets + 8 * \index(%rip)
.endm

.macro pass_index function
    movq %r11, %xmm0
    jmp \function
.endm

.macro bind_and_resume
    subq $72, %rsp
    .cfi_adjust_cfa_offset 72
    movq %rdi, 0(%rsp)
    movq %rsi, 8(%rsp)
    movq %rdx, 16(%rsp)
    movq %rcx, 24(%rsp)
    movq %r8, 32(%rsp)
    movq %r9, 40(%rsp)
    movq %rax, 48(%rsp)
    movq %r11, 56(%rsp)
    movl %r11d, %edi
    call front_bind
    movq %rax, %r10
    movq 0(%rsp), %rdi
    movq 8(%rsp), %rsi
    movq 16(%rsp), %rdx
    movq 24(%rsp), %rcx
    movq 32(%rsp), %r8
    movq 40(%rsp), %r9
    movq 48(%rsp), %rax
    movq 56(%rsp), %r11
    addq $72, %rsp
    .cfi_adjust_cfa_offset -72
    jmp *%r10
.endm

#elif defined __aarch64__

.macro stub_body index
    mov x17, #\index
    adrp x16, front_targets + 8 * \index
    ldr x16, [x16, #:lo12:front_targets + 8 * \index]
    br x16
.endm

.macro pass_index function
    fmov d0, x17
    b \function
.endm

.macro bind_and_resume
    stp x29, x30, [sp, #-96]!
    .cfi_def_cfa_offset 96
    .cfi_offset x29, -96
    .cfi_offset x30, -88
    mov x29, sp
    stp x0, x1, [sp, #16]
    stp x2, x3, [sp, #32]
    stp x4, x5, [sp, #48]
    stp x6, x7, [sp, #64]
    str x17, [sp, #80]
    mov x0, x17
    bl front_bind
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x2, x3, [sp, #32]
    ldp x4, x5, [sp, #48]
    ldp x6, x7, [sp, #64]
    ldr x17, [sp, #80]
    ldp x29, x30, [sp], #96
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    br x16
.endm

#else
#error "The fronts need stubs for this processor."
#endif

.macro stub name, index
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    stub_body \index
    .size \name, . - \name
.endm

.macro function name, body:vararg
    .globl \name
    .hidden \name
    .type \name, %function
\name:
    .cfi_startproc
    \body
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    .hidden front_targets
    function front_resolver, bind_and_resume
    function front_fortran_wrapper_real, pass_index front_call_fortran_real
#define WRAPPER(count) function front_fortran_wrapper_##count, pass_index front_call_fortran_##count;
    FRONT_FORTRAN_COUNTS(WRAPPER)

    .p2align 4
    .globl front_stubs
    .hidden front_stubs
front_stubs:
    .cfi_startproc
#define SYMBOL(name, index, id, kind, words) stub name, index
#include "pmpi/generated/symbols.h"
    .cfi_endproc

    .section .note.GNU-stack, "", %progbits
