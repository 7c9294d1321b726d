/* The exported names of a front. Each stub puts its index in a scratch register and jumps through
 * front_targets[], so the arguments and the return address reach the target untouched.
 *
 * call_handler calls `handler`(index, register arguments, stack arguments, return address). With
 * `resume`, the original call then goes on at the address returned; otherwise it is over. */

#if defined __x86_64__

.macro stub_body index
    movl $\index, %r11d
    jmp *front_targets + 8 * \index(%rip)
.endm

.macro call_handler handler, resume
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
    movq %rsp, %rsi
    leaq 80(%rsp), %rdx
    movq 72(%rsp), %rcx
    call \handler
.if \resume
    movq %rax, %r10
    movq 0(%rsp), %rdi
    movq 8(%rsp), %rsi
    movq 16(%rsp), %rdx
    movq 24(%rsp), %rcx
    movq 32(%rsp), %r8
    movq 40(%rsp), %r9
    movq 48(%rsp), %rax
    movq 56(%rsp), %r11
.endif
    addq $72, %rsp
    .cfi_adjust_cfa_offset -72
.if \resume
    jmp *%r10
.else
    ret
.endif
.endm

#elif defined __aarch64__

.macro stub_body index
    mov x17, #\index
    adrp x16, front_targets + 8 * \index
    ldr x16, [x16, #:lo12:front_targets + 8 * \index]
    br x16
.endm

.macro call_handler handler, resume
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
    add x1, sp, #16
    add x2, sp, #96
    mov x3, x30
    bl \handler
.if \resume
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x2, x3, [sp, #32]
    ldp x4, x5, [sp, #48]
    ldp x6, x7, [sp, #64]
    ldr x17, [sp, #80]
.endif
    ldp x29, x30, [sp], #96
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
.if \resume
    br x16
.else
    ret
.endif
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

.macro gate name, handler, resume
    .globl \name
    .hidden \name
    .type \name, %function
\name:
    .cfi_startproc
    call_handler \handler, \resume
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    .hidden front_targets
    gate front_unbound_gate, front_bind, 1
    gate front_fortran_gate, front_call_fortran, 0
    gate front_fortran_real_gate, front_call_fortran_real, 0

    .p2align 4
    .globl front_stubs
    .hidden front_stubs
front_stubs:
    .cfi_startproc
#define SYMBOL(name, index, id, kind) stub name, index
#include "pmpi/generated/symbols.h"
    .cfi_endproc

    .section .note.GNU-stack, "", %progbits
