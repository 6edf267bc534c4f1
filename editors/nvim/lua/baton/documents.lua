-- The buffers of handoffs, and of the other documents that the server opens.
local buffers = require("baton.buffers")
local server = require("baton.server")
local status = require("baton.status")
local task = require("baton.task")
local windows = require("baton.windows")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("baton.lenses")

---The subcommand of `:Baton` that does what each code lens does.
M.LENSES = {
	["baton.accept"] = "accept",
	["baton.discard"] = "discard",
	["baton.continue"] = "continue",
	["baton.continueElsewhere"] = "launch",
}

---Shows each lens as the command that runs it. Neovim 0.12's own display raises an error if the buffer is
---wiped soon after an edit, as an accepted draft is.
---@param buf integer
local function show_lenses(buf)
	local lenses = server.try("textDocument/codeLens", { textDocument = { uri = vim.uri_from_bufnr(buf) } })
	if not (lenses and api.nvim_buf_is_loaded(buf)) then
		return
	end
	local hints = {}
	for _, lens in ipairs(lenses) do
		table.insert(hints, { "  :Baton " .. M.LENSES[lens.command.command], "BatonKey" })
	end
	api.nvim_buf_set_extmark(buf, namespace, 0, 0, {
		id = 1,
		virt_text = hints,
		virt_text_pos = "right_align",
		right_gravity = false,
	})
end

---Gives a handoff its language server and its lenses. It leaves any other buffer alone.
---@param buf integer
function M.attach(buf)
	local client = api.nvim_buf_is_loaded(buf) and vim.b[buf].baton_handoff and server.start()
	if client and vim.lsp.buf_attach_client(buf, client.id) then
		task.run(show_lenses, buf)
	end
end

function M.attach_all()
	for _, buf in ipairs(api.nvim_list_bufs()) do
		M.attach(buf)
	end
end

---@param params lsp.ShowDocumentParams
---@return lsp.ShowDocumentResult
function M.show(params)
	local buf = vim.uri_to_bufnr(params.uri)
	buffers.reload(buf)
	vim.bo[buf].modeline = false -- An export quotes models and tools too, wherever it is saved.
	vim.bo[buf].buflisted = true
	local win = windows.show(buf, params.takeFocus ~= false)
	if params.selection then
		vim.fn.win_execute(win, ("normal! %dGzvzz"):format(params.selection.start.line + 1))
	end
	status.emit("Document", { uri = params.uri, buf = buf })
	return { success = true }
end

---Removes a preview that has been accepted or discarded, and keeps its window.
---@param uri string
function M.close(uri)
	local buf = buffers.find(uri)
	if not buf then
		return
	end
	for _, win in ipairs(vim.fn.win_findbuf(buf)) do
		api.nvim_win_call(win, function()
			local has_alternate = vim.fn.buflisted(0) == 1 and vim.fn.bufnr("#") ~= buf
			vim.cmd(has_alternate and "hide buffer #" or "hide enew")
		end)
	end
	api.nvim_buf_delete(buf, { force = true })
end

return M
