/* The trampoline's way in and out. A call whose end is to be seen is made from the caller's own stack
 * position, so any number of arguments stay where they are. Meanwhile %rbx points to the struct
 * vt_call, which holds the caller's %rbx and return address; the unwind tables say so. */
#include "collector/core/interpose/trampoline.h"

    .text
    .globl vt_trampoline_stubs, vt_trampoline_return
    .hidden vt_trampoline_stubs, vt_trampoline_return

#ifdef __x86_64__

#define WIDTH 56
#define VECTORS 64
#define FRAME (VECTORS + 8 * 64 + 8)
#define UPPER_YMM 0x04
#define UPPER_ZMM 0x40

.macro move_vectors instruction, prefix, save, numbers:vararg
.irp n, \numbers
.if \save
    \instruction %\prefix\n, VECTORS + 64 * \n(%rsp)
.else
    \instruction VECTORS + 64 * \n(%rsp), %\prefix\n
.endif
.endr
.endm

/* Moves no more of the registers than is in use: touching the rest would slow later SSE code.
 * Saving takes the hook in %rax, and changes %rax, %rcx, %rdx, %xmm8 and %xmm9. */
.macro vectors save, numbers:vararg
.if \save
    movl VT_HOOK_WIDTH(%rax), %eax
    testl %eax, %eax
    jns 1f
    cmpl $VT_WIDTH_ASK, %eax
    je 5f
    vpxor %xmm8, %xmm8, %xmm8
.irp n, \numbers
    vextractf128 $1, %ymm\n, %xmm9
    vpor %xmm9, %xmm8, %xmm8
.endr
    xorl %eax, %eax
    vptest %xmm8, %xmm8
    jz 1f
    movl $UPPER_YMM, %eax
    jmp 1f
5:  movl $1, %ecx
    xgetbv
1:  movl %eax, WIDTH(%rsp)
.endif
    testb $UPPER_YMM | UPPER_ZMM, WIDTH(%rsp)
    jz 3f
    testb $UPPER_ZMM, WIDTH(%rsp)
    jz 2f
    move_vectors vmovups, zmm, \save, \numbers
    jmp 4f
2:  move_vectors vmovups, ymm, \save, \numbers
    jmp 4f
3:  move_vectors movups, xmm, \save, \numbers
4:
.endm

.macro in_call_record
    .cfi_escape 0x10, 3, 2, 0x73, 0  /* %rbx is at 0(%rbx) */
    .cfi_escape 0x10, 16, 2, 0x73, 8 /* the return address is at 8(%rbx) */
.endm

/* Becomes an ordinary function of the caller again, with the struct vt_call in %rdi. */
.macro take_back_frame
    pushq 8(%rbx)
    .cfi_def_cfa_offset 8
    .cfi_offset 16, -8
    movq %rbx, %rdi
    movq (%rbx), %rbx
    .cfi_same_value %rbx
.endm

    .hidden vt_trampoline_hooks, vt_trampoline_begin, vt_trampoline_end, vt_trampoline_unwind
    .type veritrace_trampoline, %function
veritrace_trampoline:
    .cfi_startproc
    .cfi_personality 0x9b, personality
    .cfi_lsda 0x1b, .Lcleanups
    subq $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
    movq %rdi, 0(%rsp)
    movq %rsi, 8(%rsp)
    movq %rdx, 16(%rsp)
    movq %rcx, 24(%rsp)
    movq %r8, 32(%rsp)
    movq %r9, 40(%rsp)
    movq %rax, 48(%rsp)
    imull $VT_HOOK_SIZE, %r11d, %ecx
    leaq vt_trampoline_hooks(%rip), %rax
    addq %rcx, %rax
    vectors 1, 0, 1, 2, 3, 4, 5, 6, 7
    movl %r11d, %edi
    movq %rsp, %rsi
    leaq FRAME(%rsp), %rdx
    call vt_trampoline_begin
    movq %rax, %r11
    movq %rdx, %r10
    vectors 0, 0, 1, 2, 3, 4, 5, 6, 7
    movq 0(%rsp), %rdi
    movq 8(%rsp), %rsi
    movq 16(%rsp), %rdx
    movq 24(%rsp), %rcx
    movq 32(%rsp), %r8
    movq 40(%rsp), %r9
    movq 48(%rsp), %rax
    addq $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
    testq %r10, %r10
    jnz .Lstay
    jmp *%r11

.Lstay:
    movq %rbx, (%r10)
    movq %r10, %rbx
    in_call_record
    addq $8, %rsp
    .cfi_def_cfa_offset 0
.Lcall:
    call *%r11
vt_trampoline_return:
    take_back_frame
    subq $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
    movq %rax, 0(%rsp)
    movq %rdx, 8(%rsp)
    movq %rsp, %rsi
    movq VT_CALL_HOOK(%rdi), %rax
    vectors 1, 0, 1
    call vt_trampoline_end
    vectors 0, 0, 1
    movq 0(%rsp), %rax
    movq 8(%rsp), %rdx
    addq $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
    ret

.Lunwinding:
    .cfi_def_cfa_offset 0
    in_call_record
    endbr64
    take_back_frame
    pushq %rax
    .cfi_adjust_cfa_offset 8
    call vt_trampoline_unwind
    popq %rdi
    .cfi_adjust_cfa_offset -8
    jmp _Unwind_Resume@PLT
    .cfi_endproc
    .size veritrace_trampoline, . - veritrace_trampoline

    .p2align 4
vt_trampoline_stubs:
    .cfi_startproc
    .set index, 0
.rept VT_MOST_HOOKS
    endbr64
    movl $index, %r11d
    jmp veritrace_trampoline
    .p2align 4
    .set index, index + 1
.endr
    .cfi_endproc

    .section .gcc_except_table, "a", %progbits
.Lcleanups:
    .byte 0xff, 0xff, 1 /* no base, no types, then call sites in ULEB128 */
    .uleb128 2f - 1f
1:  .uleb128 .Lcall - veritrace_trampoline, vt_trampoline_return - .Lcall, .Lunwinding - veritrace_trampoline, 0
2:

    .section .data.rel.ro, "aw", %progbits
    .p2align 3
personality:
    .quad __gcc_personality_v0

#else
vt_trampoline_stubs:
vt_trampoline_return:
#endif

    .section .note.GNU-stack, "", %progbits
