-- This file only declares things. No module loads until one of them is used.
if vim.fn.has("nvim-0.11") == 0 then
	vim.notify("Baton needs Neovim 0.11 or later", vim.log.levels.ERROR)
	return
end

vim.api.nvim_create_user_command("Baton", function(call)
	require("baton.commands").run(call)
end, {
	nargs = "*",
	range = true,
	desc = "Baton: chat, hand off, compact",
	complete = function(lead, line, position)
		return require("baton.commands").complete(lead, line:sub(1, position))
	end,
})

local PLUGS = {
	"agent",
	"attach",
	"cancel",
	"chat",
	"compact",
	"handoff",
	"model",
	"paste",
	"pin",
	"preview",
	"recall",
	"review",
	"rewind",
	"sessions",
	"toggle",
	"undo",
}

for _, name in ipairs(PLUGS) do
	local plug = ("<Plug>(baton-%s)"):format(name)
	vim.keymap.set("n", plug, ("<Cmd>Baton %s<CR>"):format(name))
	vim.keymap.set("x", plug, (":Baton %s<CR>"):format(name), { silent = true })
end

vim.api.nvim_create_autocmd({ "BufReadPost", "BufWritePost" }, {
	group = vim.api.nvim_create_augroup("baton", {}),
	pattern = { "*.[mM][dD]", "*.markdown", "*/artifacts/*" },
	callback = function(event)
		require("baton.detect").inspect(event.buf)
	end,
})
