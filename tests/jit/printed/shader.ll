define i32 @kernel(ptr %parameter1, ptr %parameter2, ptr %parameter3, i32 %parameter4, i32 %parameter5, i32 %parameter6, i32 %parameter7) #0 {
%var9 = alloca i32
%var15 = alloca i32
%v1 = add i32 %parameter7, 1
store i32 %parameter4, ptr %var9
br label %start12
start12:
%v5 = load i32, ptr %var9
call void @llvm.memset(ptr %parameter2, i8 0, i64 4, i1 0)
store i32 0, ptr %var15
br label %start18
start18:
%v10 = load i32, ptr %var15
%v11 = mul i32 %v10, 16
%v12.0 = insertelement <16 x i32> poison, i32 %v11, i32 0
%v12 = shufflevector <16 x i32> %v12.0, <16 x i32> poison, <16 x i32> zeroinitializer
%v13 = add <16 x i32> %v12, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
%v18 = load i32, ptr %parameter2, align 1
%v19.0 = insertelement <16 x i32> poison, i32 %v18, i32 0
%v19 = shufflevector <16 x i32> %v19.0, <16 x i32> poison, <16 x i32> zeroinitializer
%v20 = icmp eq <16 x i32> %v13, %v19
%v27 = mul i32 %v18, 3
%v28.0 = bitcast <16 x i1> %v20 to i16
%v28 = zext i16 %v28.0 to i32
%v29 = icmp ne i32 %v28, 0
%v31 = xor i1 %v29, 1
br i1 %v31, label %end53, label %v32
v32:
store i32 %v27, ptr %parameter2, align 1
br label %end53
end53:
br label %end49
end49:
br label %end48
end48:
br label %end46
end46:
br label %end45
end45:
br i1 1, label %end40, label %v45
v45:
br label %end41
end41:
br label %end40
end40:
%v48 = add i32 %v10, 1
store i32 %v48, ptr %var15
%v50 = icmp sge i32 %v48, 1
br i1 %v50, label %end18, label %v51
v51:
br i1 1, label %start18, label %after18
after18:
br label %end18
end18:
br label %end17
end17:
%v54 = add i32 %v5, 1
store i32 %v54, ptr %var9
%v56 = icmp sge i32 %v54, %v1
br i1 %v56, label %end12, label %v57
v57:
br i1 1, label %start12, label %after12
after12:
br label %end12
end12:
br label %end11
end11:
ret i32 0
v60:
unreachable
}
attributes #0 = { noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" "no-builtins" "no-jump-tables"="true" }
