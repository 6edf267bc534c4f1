-- The server's requests about the user's buffers.
local api = vim.api
local M = {}

local LINE_ENDS = { unix = "\n", dos = "\r\n", mac = "\r" }
local SEVERITIES = { "error", "warning", "info", "hint" }

local is_saving_for_server = false

---@param buf integer
local function is_file(buf)
	return api.nvim_buf_is_loaded(buf) and vim.bo[buf].buftype == ""
end

---@param uri string
---@return integer? buf The loaded buffer of that file, under any of its names.
function M.find(uri)
	local wanted = vim.fn.resolve(vim.uri_to_fname(uri))
	for _, buf in ipairs(api.nvim_list_bufs()) do
		if is_file(buf) and vim.fn.resolve(api.nvim_buf_get_name(buf)) == wanted then
			return buf
		end
	end
end

---Takes in what another program wrote to the file, unless that would mean asking the user.
---@param buf integer
function M.reload(buf)
	if is_file(buf) and not vim.bo[buf].modified and vim.o.autoread then
		vim.cmd("silent! checktime " .. buf)
	end
end

function M.reload_all()
	for _, buf in ipairs(api.nvim_list_bufs()) do
		M.reload(buf)
	end
end

---@param params {uri: string}
---@return {text: string, version: integer}?
function M.read(params)
	local buf = M.find(params.uri)
	if not buf or not (vim.bo[buf].modified or vim.uv.fs_stat(api.nvim_buf_get_name(buf))) then
		return nil
	end
	M.reload(buf)
	local line_end = LINE_ENDS[vim.bo[buf].fileformat]
	local text = table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), line_end)
	-- Only the byte count tells an empty buffer from one that holds a blank line.
	local empty = text == "" and api.nvim_buf_call(buf, vim.fn.wordcount).bytes == 0
	if vim.bo[buf].endofline and not empty then
		text = text .. line_end
	end
	return { text = text, version = api.nvim_buf_get_changedtick(buf) }
end

---@param text string
---@param position lsp.Position
---@param encoding "utf-8"|"utf-16"|"utf-32"
---@return integer bytes How much of `text` comes before that position.
local function offset(text, position, encoding)
	local at = 0
	for _ = 1, position.line do
		at = text:find("[\r\n]", at + 1) or #text
		if text:sub(at, at + 1) == "\r\n" then
			at = at + 1
		end
	end
	return at + vim.str_byteindex(text:sub(at + 1), encoding, position.character, false)
end

---Replaces only the lines that differ, so that cursors and marks on the others stay.
---@param buf integer
---@param text string
local function set_text(buf, text)
	local old = api.nvim_buf_get_lines(buf, 0, -1, false)
	local new = vim.split(text, LINE_ENDS[vim.bo[buf].fileformat], { plain = true })
	vim.bo[buf].endofline = #new > 1 and new[#new] == ""
	if vim.bo[buf].endofline then
		table.remove(new)
	end
	local head, tail, most = 0, 0, math.min(#old, #new) - 1
	while head < most and old[head + 1] == new[head + 1] do
		head = head + 1
	end
	while head + tail < most and old[#old - tail] == new[#new - tail] do
		tail = tail + 1
	end
	api.nvim_buf_set_lines(buf, head, #old - tail, false, vim.list_slice(new, head + 1, #new - tail))
end

---The server sends one edit to one file. Neovim's own handler would skip a stale edit and still report
---success, and it cannot add or remove the final line end.
---@param params table
---@param context lsp.HandlerContext
---@return lsp.ApplyWorkspaceEditResult
function M.apply_edit(params, context)
	local change = params.edit.documentChanges[1]
	local now = M.read(change.textDocument)
	if not now or now.version ~= change.textDocument.version then
		return { applied = false, failureReason = "the buffer has changed since it was read" }
	end
	local edit = change.edits[1]
	local encoding = assert(vim.lsp.get_client_by_id(context.client_id)).offset_encoding
	local before = now.text:sub(1, offset(now.text, edit.range.start, encoding))
	local after = now.text:sub(offset(now.text, edit.range["end"], encoding) + 1)
	local applied, problem = pcall(set_text, M.find(change.textDocument.uri), before .. edit.newText .. after)
	return { applied = applied, failureReason = problem }
end

---@param params {uri: string}
function M.save(params)
	local buf = assert(M.find(params.uri), "The buffer has been closed")
	local fix = vim.bo[buf].fixendofline
	vim.bo[buf].fixendofline = false -- Write what the user approved, and no more.
	is_saving_for_server = true
	local saved, problem = pcall(api.nvim_buf_call, buf, function()
		vim.cmd("silent update")
	end)
	is_saving_for_server = false
	vim.bo[buf].fixendofline = fix
	assert(saved, problem)
end

---@param params {uri: string}
function M.revert(params)
	local buf = M.find(params.uri)
	if buf then
		api.nvim_buf_call(buf, function()
			vim.cmd("silent edit!")
		end)
	end
end

---@param tell fun(uri: string) It hears of each file to which the user writes changes of their own.
function M.watch_saves(tell)
	api.nvim_create_autocmd("BufWritePre", {
		group = api.nvim_create_augroup("baton.saves", {}),
		callback = function(event)
			local is_new = vim.bo[event.buf].modified or event.match ~= api.nvim_buf_get_name(event.buf)
			if is_new and not is_saving_for_server then
				tell(vim.uri_from_fname(event.match))
			end
		end,
	})
end

---@param params {uri?: string}
---@return {diagnostics: table[]}
function M.diagnostics(params)
	local buf = params.uri and M.find(params.uri)
	if params.uri and not buf then
		return { diagnostics = {} }
	end
	local found = {}
	for _, item in ipairs(vim.diagnostic.get(buf)) do
		if item.source ~= "baton" then
			table.insert(found, {
				uri = vim.uri_from_bufnr(item.bufnr),
				line = item.lnum + 1,
				severity = SEVERITIES[item.severity],
				message = item.message,
				source = item.source,
			})
		end
	end
	return { diagnostics = found }
end

return M
