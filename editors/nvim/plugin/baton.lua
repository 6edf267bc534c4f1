-- This file only declares things. No module loads while Neovim starts.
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
	"go",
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

local group = vim.api.nvim_create_augroup("baton", {})

-- The wait spares a short visit, such as that for a commit message, and a run of changes of directory.
local timer
local function watch_soon()
	timer = timer or assert(vim.uv.new_timer())
	timer:start(
		3000,
		0,
		vim.schedule_wrap(function()
			if #vim.api.nvim_list_uis() > 0 then
				require("baton.quota").watch()
			end
		end)
	)
end
vim.api.nvim_create_autocmd("UIEnter", { group = group, callback = watch_soon })
vim.api.nvim_create_autocmd("DirChanged", { group = group, pattern = "global", callback = watch_soon })
watch_soon() -- A plugin manager may load this file after UIEnter.

vim.api.nvim_create_autocmd({ "BufReadPost", "BufWritePost" }, {
	group = group,
	pattern = { "*.[mM][dD]", "*.markdown", "*/artifacts/*" },
	callback = function(event)
		require("baton.detect").inspect(event.buf)
	end,
})
